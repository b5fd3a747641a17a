//! EFA devices and their counters. A port's state is left alone, since the driver always says ACTIVE.

use headwarden_model::Cause::NetFabric;
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::plain;

/// A sound network loses the odd packet. AWS's own agent allows this many, and one more each second.
const BURST: u64 = 100;

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    if !seen.has_system() {
        return;
    }
    // Other RDMA devices are listed beside them.
    let found = seen.values("/device/device").filter(|id| id.starts_with("0xefa")).count();
    let on_the_bus = seen.values("pci").filter(|device| device.starts_with("1D0F:EFA")).count();
    let expected = seen.context.expected.efa.max(seen.had(|it| it.efa_devices)).max(on_the_bus);
    reading.hardware.efa_devices = found;
    if found < expected {
        let summary = format!("it has {found} EFA devices of {expected}");
        reading
            .add(ProbeFinding::fail(NetFabric, "efa-missing", summary).mended_by(Remedy::Reboot));
    }

    for (file, value) in seen.system() {
        if let (Some((_, counter)), Ok(value)) = (file.split_once("/hw_counters/"), value.parse()) {
            let sum = reading.hardware.efa_errors.entry(plain(counter)).or_default();
            *sum = sum.saturating_add(value);
        }
    }
    // A boot sets them to 0.
    let earlier = seen.earlier();
    let seconds = reading.hardware.uptime.saturating_sub(earlier.map_or(0, |it| it.uptime));
    let since = if earlier.is_some() { "its last probe" } else { "it booted" };
    for (counter, now) in &reading.hardware.efa_errors {
        let rise = now.saturating_sub(
            earlier.and_then(|it| it.efa_errors.get(counter).copied()).unwrap_or(0),
        );
        // They also rise on the sound peers of a bad node, so they fail nobody.
        if rise > BURST.saturating_add(seconds) {
            let summary = format!("EFA's {counter} has risen by {rise} since {since}");
            reading.findings.push(ProbeFinding::note(NetFabric, "efa-errors", summary));
        }
    }
}
