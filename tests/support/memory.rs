//! Reading what data adds to a real server's `used_memory`.

use super::{Build, Server, Workspace, cluster_ports, wait_until};

/// The background job looks at 16 of a cluster node's tables in each round.
const CLUSTER_ROUNDS: u64 = 16_384 / 16;

impl Server {
    /// A server that restores `dump` if that exists. In cluster mode it owns every slot.
    pub fn for_measuring<'a>(
        build: &'static Build,
        workspace: &'a Workspace,
        dump: &'a str,
        more: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        // Logs and histograms of commands would count as data.
        let mut settings = vec![("slowlog-max-len", "0"), ("sanitize-dump-payload", "no")];
        if build.target != "redis-6.2" {
            settings.push(("latency-tracking", "no"));
        }
        if build.target.starts_with("valkey") {
            settings.push(("commandlog-large-request-max-len", "0"));
        }
        settings.extend(more.chain([("dir", workspace.dir().to_str().unwrap()), ("dbfilename", dump)]));
        let args: Vec<_> = settings.iter().flat_map(|(name, value)| [format!("--{name}"), value.to_string()]).collect();
        let args: Vec<_> = args.iter().map(String::as_str).collect();

        let started = std::iter::repeat_with(|| cluster_ports(1)[0]).take(20).find_map(|port| {
            let node = format!("{:040x} 127.0.0.1:{port}@{} myself,master - 0 0 1 connected 0-16383", 1, port + 10_000);
            workspace.write("nodes.conf", format!("{node}\nvars currentEpoch 1 lastVoteEpoch 0\n"));
            Server::start_on(build, port, &args)
        });
        let mut server = started.expect("a free port");
        if build.target != "redis-6.2" {
            server.query::<()>(("DEBUG", "REPLYBUFFER", "RESIZING", 0));
        }
        server.query::<()>(("CONFIG", "SET", "hz", 500));
        server
    }

    /// Waits until the background job has seen every keyspace table and finished with it. Two equal
    /// readings would not show that.
    pub fn settle(&mut self, build: &Build, is_cluster: bool) {
        const REHASHING: &str = "mem_overhead_db_hashtable_rehashing";
        if build.target < "redis-7.4" {
            return wait_until("rehashing ends", || {
                !self.query::<String>(("DEBUG", "HTSTATS", 0)).contains("rehashing target")
            });
        }
        // The event loop turns once for each round, and at most twice for each of our questions.
        let turns = |server: &mut Server| server.info::<u64>("eventloop_cycles").expect("a count of turns");
        let mut end = turns(self) + 20 + if is_cluster { CLUSTER_ROUNDS } else { 0 };
        wait_until("every table has been seen", || {
            end += 2;
            turns(self) >= end
        });
        wait_until("rehashing ends", || self.info::<u64>(REHASHING).expect(REHASHING) == 0);
    }

    pub fn used_memory(&mut self) -> f64 {
        self.query::<redis::InfoDict>(("INFO", "memory")).get("used_memory").unwrap()
    }
}
