//! What to do with an output. Most ways of getting it wrong end in a healthy server with wrong data,
//! so each step here closes one of them.

use super::commands::harm_of_repeating;
use super::delivery::{Delivery, Summary};
use super::expiry::empty_after;
use super::file::Written;
use super::manifest;
use crate::base::units::{Count, Moment, Size};
use crate::format::words::shell;
use crate::job::{Deployment, OutputFormat, shell_path};
use crate::pipeline::Setup;
use crate::s3::Url;
use crate::shard::{NewCluster, Sharding};
use crate::target::{Config, Files};
use std::path::Path;

/// Shards whose command is spelt out.
const LISTED: usize = 8;
/// The options that `verify` does not take from a build: they say nothing about what a server should hold.
const NOT_FOR_VERIFY: &[&str] = &[
    "output",
    "force",
    "replace",
    "merge",
    "sync",
    "swap",
    "since",
    "max-delete",
    "rejects",
    "html",
    "markdown",
    "keys",
    "budget",
    "project",
    "false-positives",
    "pick",
    "baseline",
    "max-growth",
    "copies",
    "target",
    "server-config",
    "allocator",
    "shards",
    "cluster-nodes",
    "new-cluster",
    "no-mmap",
    "threads",
    "memory",
    "temp-dir",
];

/// Describes the output at `path`, whose files are `shards`.
pub fn delivery(
    setup: &Setup,
    report: &impl Summary,
    path: &Path,
    shards: &[Written],
    new_cluster: Option<&NewCluster>,
) -> Delivery {
    let (needed, format) = (report.most_used_bytes(), setup.output.format);
    // A server needs an output that is on S3 as files, so the steps go on from a copy.
    let url = Url::of(path).ok().flatten();
    let copy = url.as_ref().map(|url| Path::new(url.local_name()));
    let fetch = Vec::from_iter(copy.map(|copy| {
        let whole = if setup.deployment.sharding != Sharding::Single || format == OutputFormat::Aof {
            " --recursive"
        } else {
            ""
        };
        format!(
            "Fetch the output, unless a service imports it from S3.\n  aws s3 cp{whole} {} {}",
            shell_path(path),
            shell_path(copy)
        )
    }));
    let advice = NextSteps { setup, needed, path: copy.unwrap_or(path), shards, format, is_brief: false };
    Delivery {
        path: path.display().to_string(),
        bytes: shards.iter().map(|shard| shard.bytes).sum(),
        commands: (!advice.format.is_dump()).then(|| shards.iter().map(|shard| shard.counts.commands).sum()),
        empty_after: empty_after(setup, shards),
        send_before: advice.due(),
        warnings: advice.warnings(),
        next_steps: [fetch.clone(), advice.steps(new_cluster)].concat(),
        brief_steps: [fetch, NextSteps { is_brief: true, ..advice }.steps(new_cluster)].concat(),
    }
}

struct NextSteps<'a> {
    setup: &'a Setup,
    /// The most that any one server needs.
    needed: u64,
    path: &'a Path,
    shards: &'a [Written],
    format: OutputFormat,
    /// Whether to leave out the reasons, and the commands of all shards but the first.
    is_brief: bool,
}

impl NextSteps<'_> {
    fn steps(&self, new_cluster: Option<&NewCluster>) -> Vec<String> {
        let mut steps = match (new_cluster, self.format.is_dump()) {
            (Some(cluster), true) => self.boot(cluster),
            (Some(cluster), false) => [self.boot(cluster), self.pipe()].concat(),
            (None, true) => self.restore(),
            (None, false) => self.pipe(),
        };
        // Records that a program hands over cannot be named in a command.
        steps.extend((!self.setup.paths().is_empty()).then(|| self.verify()));
        let server = &self.setup.deployment.server;
        if server.target.is_none() && self.format != OutputFormat::Resp {
            let servers = format!("Use {} or later, or Valkey.", server.file_target());
            if self.is_brief {
                steps[0] = format!("{servers} {}", steps[0]);
            } else {
                steps.insert(0, format!("{servers} For an older server, build with --target."));
            }
        }
        steps
    }

    /// The quoted path of `name` in the output folder, or of the output itself.
    fn quoted(&self, name: Option<&str>) -> String {
        shell_path(&name.map_or(self.path.to_owned(), |name| self.path.join(name)))
    }

    /// `intro`, and then each shard's server and command. A comment has its own line, as zsh would
    /// take a pasted one for arguments.
    fn each_shard(&self, intro: &str, line: impl Fn(usize) -> String) -> String {
        let listed = if self.is_brief { 1 } else { LISTED };
        let more = self.shards.len().checked_sub(listed + 1).map(|more| {
            format!("... and so on for the other {}, which {} lists", Count(more as u64 + 1), manifest::NAME)
        });
        let labelled = |shard| format!("# for {}:\n  {}", self.server_of(shard), line(shard));
        let lines = (0..self.shards.len().min(listed)).map(labelled).chain(more);
        lines.fold(intro.to_owned(), |text, line| format!("{text}\n  {line}"))
    }

    fn server_of(&self, shard: usize) -> String {
        match (self.setup.deployment.sharding.master(shard), &self.setup.deployment.sharding) {
            (Some(master), _) => master.to_string(),
            (None, Sharding::Cluster(map)) if !map.ranges(shard).is_empty() => {
                format!("the master of slot {}", map.ranges(shard)[0][0])
            }
            (None, _) => format!("server {shard}"),
        }
    }

    fn restore(&self) -> Vec<String> {
        let Deployment { server, sharding, .. } = &self.setup.deployment;
        let Config { files, replica_of, .. } = &server.config;
        let is_folder = self.format == OutputFormat::Aof && server.file_target().has_aof_folder();
        let (name, setting, otherwise) = match self.format {
            OutputFormat::Rdb => (
                &files.dump,
                "appendonly no",
                "With appendonly yes a server ignores a dump and starts empty; --format aof is for that.",
            ),
            _ => (
                if is_folder { &files.aof_folder } else { &files.aof },
                "appendonly yes",
                "Without it a server ignores this data.",
            ),
        };
        // One server's `dir` says nothing about another's.
        let dir = files.dir.as_deref().filter(|_| *sharding == Sharding::Single && replica_of.is_none());
        let place = shell_path(&Path::new(dir.unwrap_or("DIR")).join(name));
        let put = |from: Option<&str>| match self.quoted(from) {
            from if is_folder => format!("rm -rf {place} && cp -R {from} {place}"),
            from => format!("cp {from} {place}"),
        };
        let whole = if is_folder {
            format!(
                " No old file may stay in {name}, or it is replayed later, and the server's user must own the copy. Skip this if the output is itself the dir."
            )
        } else {
            String::new()
        };
        let copy = |intro: &str| match sharding {
            Sharding::Single => {
                format!("{intro}{whole}\n  {}", put((self.format == OutputFormat::Aof).then_some(name)))
            }
            _ => self.each_shard(&format!("{intro}{whole}"), |shard| put(Some(&format!("shard-{shard}/{name}")))),
        };
        let why = "A server that is running overwrites the new data when it saves, and a replica that takes over brings the old data back.";
        let (stop, start) = match sharding {
            Sharding::Cluster(_) => {
                (format!("Stop every replica, and then every master. {why}"), "the masters, and then the replicas,")
            }
            _ => (
                format!("Stop any Sentinels, then any replicas, and then the master. {why}"),
                "the master, then any replicas, and any Sentinels last,",
            ),
        };
        let mut steps = if self.is_brief {
            vec![copy(&match sharding {
                Sharding::Cluster(_) => format!(
                    "Stop the replicas, and then the masters. Replace all their data, and start the masters first, with {setting}."
                ),
                _ => format!(
                    "Stop any Sentinels and replicas, and then the master. Replace all its data, and start it first, with {setting}."
                ),
            })]
        } else {
            let copy = copy(match sharding {
                Sharding::Single => "Put the data in the master's dir. This discards all that the server held.",
                _ => "Put each shard in the dir of its own master. This discards all that they held.",
            });
            vec![stop, copy, format!("Start {start} with {setting}. {otherwise}")]
        };
        if matches!(sharding, Sharding::Cluster(map) if map.masters.is_empty()) {
            steps.insert(0, "The cluster must already exist, with the slots that the manifest lists. For other slots build with --cluster-nodes, and for a new cluster with --new-cluster.".into());
        }
        if let Some(master) = replica_of {
            steps.insert(0, format!("Restore on the master, {master}. --server-config has replicaof, and a replica drops whatever it has restored. If the master names its files differently, build with its configuration."));
        }
        steps
    }

    fn boot(&self, cluster: &NewCluster) -> Vec<String> {
        let append_only = if self.format == OutputFormat::Aof { "yes" } else { "no" };
        let Files { dump, aof_folder, aof, nodes, .. } = &self.setup.deployment.server.config.files;
        let usual = Files::default();
        let renamed = [
            ("dbfilename", dump, usual.dump),
            ("appenddirname", aof_folder, usual.aof_folder),
            ("appendfilename", aof, usual.aof),
            ("cluster-config-file", nodes, usual.nodes),
        ];
        let names: String = renamed
            .into_iter()
            .filter(|(_, name, usual)| *name != usual)
            .map(|(setting, name, _)| format!(" --{setting} {}", shell(name.as_bytes())))
            .collect();
        let start = self.each_shard(
            "Copy each shard's folder to its host, and start a master from it, with your usual settings and these:",
            |shard| {
                let (dir, settings) = (self.quoted(Some(&format!("shard-{shard}"))), cluster.settings(shard));
                format!("redis-server --dir {dir} {settings}{names} --appendonly {append_only}")
            },
        );
        vec![
            start,
            "The masters form the cluster by themselves, without redis-cli --cluster create. Add replicas afterwards."
                .into(),
        ]
    }

    fn due(&self) -> Option<Moment> {
        self.shards.iter().filter_map(|shard| shard.counts.due).min().map(Moment)
    }

    fn pipe(&self) -> Vec<String> {
        let effect = match harm_of_repeating(self.setup.layouts()) {
            _ if self.setup.output.is_patch => {
                let due = self.due().map(|due| format!(" Send it before {due}, when the first of those keys expires."));
                format!("The keys must be as in the dump of --since.{} It can be sent again.", due.unwrap_or_default())
            }
            _ if self.setup.output.replace || self.format == OutputFormat::Restore => {
                "Each key replaces the one of its name.".into()
            }
            Some(harm) => format!(
                "It merges into existing keys, so send it only once: a second run, even after one that was cut short, would {harm}. A file built with --replace can be sent again."
            ),
            None => "It merges into existing keys, and can be sent again.".into(),
        };
        let ending = |shard: usize| format!("errors: 0, replies: {}", self.shards[shard].counts.commands);
        let send = if self.path == Path::new("-") {
            format!("redis-cli --pipe must have ended with \"{}\", or the stream was cut short.", ending(0))
        } else if self.setup.deployment.sharding == Sharding::Single {
            format!(
                "Send the file. {effect}\n  redis-cli --pipe < {}\n  # must end with \"{}\"",
                self.quoted(None),
                ending(0)
            )
        } else {
            let intro = format!("Send each file to its own server; redis-cli --pipe follows no redirection. {effect}");
            self.each_shard(&intro, |shard| {
                let file = self.quoted(Some(&format!("shard-{shard}/data.resp")));
                let server = match self.setup.deployment.sharding.master(shard) {
                    Some(master) => format!("-h {} -p {}", shell(master.host.as_bytes()), master.port),
                    None => "-h HOST -p PORT".to_owned(),
                };
                format!("redis-cli {server} --pipe < {file}\n  # must end with \"{}\"", ending(shard))
            })
        };
        vec![send]
    }

    fn verify(&self) -> String {
        let Setup { deployment: Deployment { sharding, .. }, output, .. } = self.setup;
        let mut words = vec![output.stated.command_line("verify", |name| !NOT_FOR_VERIFY.contains(&name))];
        words.push(match (sharding, sharding.master(0)) {
            (Sharding::ByValue(count), _) => {
                format!("--shards {count} --url redis://SERVER0 --url redis://SERVER1 ...")
            }
            (_, Some(master)) => format!("--url {}", shell(format!("redis://{master}").as_bytes())),
            (_, None) => "--url redis://HOST:PORT".to_owned(),
        });
        let merged = if self.format == OutputFormat::Resp && !output.replace && !output.is_patch {
            " Add --merged if the keys held data before."
        } else {
            ""
        };
        let why = "Check the result, since a server does not report keys that it evicts, expires or drops.";
        let sentinel = if self.format.is_dump() && !matches!(sharding, Sharding::Cluster(_)) {
            " Under Sentinel, give a Sentinel's URL."
        } else {
            ""
        };
        let (why, sentinel) = if self.is_brief { ("Check the result.", "") } else { (why, sentinel) };
        let pipe = if self.setup.paths().iter().any(|path| path.as_os_str() == "-") { "SAME_INPUT | " } else { "" };
        format!("{why}{merged}{sentinel}\n  {pipe}{}", words.join(" "))
    }

    /// What `--server-config` shows will go wrong.
    fn warnings(&self) -> Vec<String> {
        let config = &self.setup.deployment.server.config;
        let mut warnings = Vec::new();
        if config.append_only && self.format == OutputFormat::Rdb {
            warnings.push(
                "--server-config has appendonly yes, so the server will ignore this dump; build with --format aof"
                    .into(),
            );
        }
        if !config.append_only && self.format == OutputFormat::Aof && self.setup.output.stated.has("server-config") {
            warnings.push("--server-config lacks appendonly yes, so the server will ignore this folder".into());
        }
        if config.cluster_enabled && !matches!(self.setup.deployment.sharding, Sharding::Cluster(_)) {
            warnings.push("--server-config has cluster-enabled yes, but the keys are not split by slot; build with --cluster-nodes or --new-cluster".into());
        }
        let needed = self.needed;
        if (1..needed).contains(&config.maxmemory) {
            let (limit, needed) = (Size(config.maxmemory), Size(needed));
            warnings.push(format!("--server-config has maxmemory {limit}, and a server needs {needed} for this data, so it will evict keys or refuse writes"));
        }
        warnings
    }
}
