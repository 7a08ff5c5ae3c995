//! Passwords, ACL users and TLS.

mod support;

use support::{Cluster, Output, Server, Workspace, addresses, cluster_ports, free_port, nearest_build, newest_build};

const PASSWORD: &str = "s3cr3t/#@ x";
const JOB: [&str; 5] = ["in.txt", "-l", "SADD users:{1|last:1} {1}", "--ttl", "1d"];

/// Runs the command with `variable` set to the password, which must not come out again.
fn run(workspace: &Workspace, variable: &str, args: &[&str]) -> Output {
    let mut command = workspace.command(args);
    command.env_remove("RDBFORGE_PASSWORD").env_remove("REDISCLI_AUTH").env(variable, PASSWORD);
    let output = Output::from(command.output().unwrap());
    assert!(!(output.text() + &output.stderr).contains("s3cr3t"), "{}{}", output.text(), output.stderr);
    output
}

fn with_input() -> Workspace {
    let workspace = Workspace::new();
    workspace.sample("in.txt", &["md5", "--records", "1000"]);
    workspace
}

/// Makes an authority `ca`, and the certificate `node` for 127.0.0.1 that it signs.
fn make_certificates(workspace: &Workspace) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("node", signed)] {
        let words = format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}");
        let output =
            std::process::Command::new("openssl").args(words.split_whitespace()).current_dir(workspace.dir()).output();
        Output::from(output.unwrap()).success();
    }
}

#[test]
fn tls_works_with_an_acl_user_who_may_do_nothing_dangerous() {
    let workspace = with_input();
    make_certificates(&workspace);
    let [ca, cert, key] =
        ["ca.crt", "node.crt", "node.key"].map(|name| workspace.path(name).to_str().unwrap().to_owned());
    for target in ["redis-7.4", "redis-8.8", "valkey-9.1"] {
        let ports = cluster_ports(3);
        workspace.json(&["build", "in.txt", "-l", "SET other 1", "--new-cluster", &addresses(&ports), "-o", target]);
        let files = ["--tls-ca-cert-file", &ca, "--tls-cert-file", &cert, "--tls-key-file", &key];
        let mut cluster = Cluster::boot_with_tls(nearest_build(target), &workspace.path(target), &ports, &files);
        for node in &mut cluster.nodes {
            node.query::<()>((
                "ACL",
                "SETUSER",
                "app",
                "on",
                format!(">{PASSWORD}"),
                "~users:*",
                "+@all",
                "-@dangerous",
            ));
        }
        let url = format!("rediss://127.0.0.1:{}", ports[0]);
        let as_app = |command, more: &[&str]| {
            run(&workspace, "RDBFORGE_PASSWORD", &[&[command, "--url", &url, "--user", "app"], &JOB[..], more].concat())
        };
        let all = ["--cacert", "ca.crt", "--cert", "node.crt", "--key", "node.key"];
        as_app("load", &all[2..]).trouble(&["certificate", "--cacert"]);
        as_app("load", &all[..2]).trouble(&["cannot talk to"]);
        let text = as_app("load", &all).success().text();
        assert!(
            text.contains("Not checked: free memory, evictions")
                && text.contains("Not checked: the server's thresholds"),
            "{text}"
        );
        assert_eq!(cluster.sizes().iter().sum::<u64>(), 17);
        as_app("verify", &all).success();
    }
}

#[test]
fn a_password_comes_from_the_url_or_the_environment() {
    let (workspace, mut server) = (with_input(), Server::start(newest_build(), &[]));
    server.query::<()>(("CONFIG", "SET", "requirepass", PASSWORD));
    let load = |variable, before_host: &str| {
        let url = format!("redis://{before_host}127.0.0.1:{}/2", server.port);
        run(&workspace, variable, &[&["load", "--json", "--url", &url], &JOB[..]].concat())
    };
    load("REDISCLI_AUTH", "").success();
    load("RDBFORGE_PASSWORD", "default@").success();
    load("UNUSED", ":s3cr3t%2F%23%40%20x@").success();
    load("UNUSED", "s3cr3t%2F%23%40%20x@").success();
    load("UNUSED", "").trouble(&["RDBFORGE_PASSWORD"]);
    load("RDBFORGE_PASSWORD", ":s3cr3t-but-wrong@").trouble(&["RDBFORGE_PASSWORD"]);
    assert!(server.info::<String>("db2").unwrap().starts_with("keys=16,"));
}

#[test]
fn no_mistake_shows_the_password() {
    let workspace = with_input();
    let server = Server::start(newest_build(), &["--rename-command", "AUTH", ""]);
    let (closed, open) = (format!("127.0.0.1:{}", free_port()), format!("127.0.0.1:{}", server.port));
    for url in [
        format!("redis://:s3cr3t@{closed}"),
        format!("redis://:s3cr3t@{open}"),
        format!("rediss://:s3cr3t@{closed}"),
        format!("rediss://:s3cr3t@{open}#insecure"),
        format!("redis://:s3cr3t/@{open}"),
        format!("redis://127.0.0.1:1#s3cr3t@{open}"),
        format!("redis://{open}/s3cr3t"),
        format!("redis://{open}?protocol=s3cr3t"),
        format!("http://:s3cr3t@{open}"),
        format!(":s3cr3t@{open}"),
        format!("unix://{}?pass=s3cr3t", workspace.path("no.sock").display()),
    ] {
        run(&workspace, "UNUSED", &[&["load", "--url", &url], &JOB[..]].concat()).trouble(&["hint:"]);
    }
    let url = format!("redis://:s3cr3t@{open}");
    run(&workspace, "UNUSED", &[&["verify", &url], &JOB[..]].concat()).trouble(&["--url"]);
    run(&workspace, "RDBFORGE_PASSWORD", &["load", "--help"]).success();

    workspace.write("job.toml", format!("url = \"{url}\"\n"));
    run(&workspace, "UNUSED", &[&["build", "--job", "job.toml", "--shards", "2", "-o", "out"], &JOB[..]].concat())
        .success();
    assert!(!String::from_utf8(workspace.read("out/manifest.json")).unwrap().contains("s3cr3t"));
    let options = rdbforge::live::Options { urls: vec![url], password: Some(PASSWORD.into()), ..Default::default() };
    assert!(!format!("{options:?}").contains("s3cr3t"));
}
