//! Each node and partition with all that is said of it, its `DEFAULT` lines included.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::Config;
use crate::config::hosts;

/// The keys of one node or partition, by their lower case, each as it is spelt and with its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record<'a>(pub(crate) BTreeMap<String, (&'a str, &'a str)>);

impl<'a> Record<'a> {
    pub(crate) fn extend(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.0.extend(pairs.into_iter().map(|(key, value)| (key.to_lowercase(), (key, value))));
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(&key.to_lowercase()).map(|(_, value)| *value)
    }

    fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok().map(|count: u64| count.max(1))
    }

    /// A node's cores in all, worked out as `_parse_nodename` in Slurm's read_config.c does.
    pub fn cores(&self) -> u64 {
        let [boards, cores, threads] =
            ["Boards", "CoresPerSocket", "ThreadsPerCore"].map(|key| self.count(key).unwrap_or(1));
        let cpus = self.count("CPUs").or(self.count("Procs"));
        let per_socket = cores.saturating_mul(threads);
        let sockets = (self.count("SocketsPerBoard").map(|it| it.saturating_mul(boards)))
            .or(self.count("Sockets"))
            .or(cpus.filter(|cpus| cpus % per_socket == 0).map(|cpus| cpus / per_socket));
        sockets.unwrap_or(boards).saturating_mul(cores)
    }

    /// A node's GPUs of every type, as in `gpu:h100:8(S:0-1),efa:32`.
    pub fn gpus(&self) -> u64 {
        let count = |gres: &str| {
            let mut parts = gres.split('(').next()?.split(':');
            let is_gpu = parts.next()?.eq_ignore_ascii_case("gpu");
            is_gpu.then(|| parts.next_back().and_then(|it| it.parse().ok()).unwrap_or(1))
        };
        self.get("Gres")
            .unwrap_or_default()
            .split(',')
            .filter_map(count)
            .fold(0, u64::saturating_add)
    }

    pub fn is_down(&self) -> bool {
        self.get("State").is_some_and(|state| state.eq_ignore_ascii_case("down"))
    }
}

/// By name. Those of one line share their record.
pub type Records<'a> = BTreeMap<String, Rc<Record<'a>>>;

impl Config {
    pub fn node_records(&self) -> Records<'_> {
        let mut nodes = self.records("NodeName", hosts);
        for line in self.lines() {
            let Some(names) = line.defines("DownNodes") else { continue };
            let state = [("State", line.get("State").unwrap_or("DOWN"))];
            for name in hosts(names) {
                nodes.entry(name).and_modify(|node| Rc::make_mut(node).extend(state));
            }
        }
        nodes
    }

    pub fn partition_records(&self) -> Records<'_> {
        self.records("PartitionName", |name| vec![name.to_owned()])
    }

    fn records(&self, key: &str, names: fn(&str) -> Vec<String>) -> Records<'_> {
        let (mut records, mut default) = (Records::new(), Record::default());
        for line in self.lines().filter(|line| line.defines(key).is_some()) {
            let mut record = default.clone();
            record.extend(line.pairs().skip(1));
            match line.names(key) {
                Some(list) => {
                    let record = Rc::new(record);
                    records.extend(names(list).into_iter().map(|name| (name, record.clone())));
                }
                None => default = record,
            }
            if records.len() > crate::hostlist::MAX_HOSTS {
                break;
            }
        }
        records
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, MAIN, Snapshot};

    #[test]
    fn cores_and_gpus_are_counted_as_slurm_counts_them() {
        for (keys, cores, gpus) in [
            ("", 1, 0),
            ("CPUs=4 Gres=gpu", 4, 1),
            ("Procs=4 Gres=gpu:8,efa:32", 4, 8),
            ("CPUs=4 ThreadsPerCore=2 Gres=gpu:h100:4(S:0),GPU:a10", 2, 5),
            ("CPUs=4 CoresPerSocket=2", 4, 0),
            ("CPUs=5 CoresPerSocket=2", 2, 0),
            ("CPUs=96 Sockets=2 CoresPerSocket=24 ThreadsPerCore=2", 48, 0),
            ("Boards=2 SocketsPerBoard=2 Sockets=9 CoresPerSocket=3", 12, 0),
        ] {
            let main = format!("NodeName=DEFAULT {keys}\nNodeName=n1");
            let config = Config::new(&Snapshot::from_iter([(MAIN, main)]));
            let node = &config.node_records()["n1"];
            assert_eq!((node.cores(), node.gpus()), (cores, gpus), "{keys}");
        }
    }
}
