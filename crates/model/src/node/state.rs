//! A node's state. Every review asks about it many times for each node, so its words are read once.

use std::fmt;

bitflags::bitflags! {
    /// The states and flags of Slurm's that matter here, under its own names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct State: u32 {
        const IDLE = 1;
        const ALLOCATED = 1 << 1;
        const MIXED = 1 << 2;
        const COMPLETING = 1 << 3;
        const DOWN = 1 << 4;
        const DRAIN = 1 << 5;
        const FAIL = 1 << 6;
        const INVALID_REG = 1 << 7;
        const MAINTENANCE = 1 << 8;
        const NOT_RESPONDING = 1 << 9;
        const REBOOT_REQUESTED = 1 << 10;
        const REBOOT_ISSUED = 1 << 11;
        const RESERVED = 1 << 12;
        const POWERED_DOWN = 1 << 13;
        const POWERING_DOWN = 1 << 14;
        const POWERING_UP = 1 << 15;
        const FUTURE = 1 << 16;
        /// Our own, for a node in the reservation that HyperPod makes to test it.
        const DEEP_HEALTH_CHECK = 1 << 17;
    }
}

impl State {
    /// Slurm starts no job on a node that has any of these.
    pub const OUT_OF_SERVICE: Self =
        Self::DOWN.union(Self::DRAIN).union(Self::FAIL).union(Self::INVALID_REG);
    pub const BUSY: Self = Self::ALLOCATED.union(Self::MIXED).union(Self::COMPLETING);
    pub const REBOOTING: Self = Self::REBOOT_REQUESTED.union(Self::REBOOT_ISSUED);

    /// Such as `down+not_responding`.
    pub fn label(self) -> String {
        Vec::from_iter(self.iter_names().map(|(name, _)| name)).join("+").to_lowercase()
    }
}

/// A base state and its flags, such as `idle+cloud+drain`, with the words that we do not know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeState {
    label: String,
    known: State,
}

impl NodeState {
    /// Whether it has any of these.
    pub fn has(&self, any: State) -> bool {
        self.known.intersects(any)
    }

    /// Those of `among` that it has.
    pub fn only(&self, among: State) -> State {
        self.known & among
    }

    pub fn add(&mut self, flags: State) {
        if !self.known.contains(flags) {
            *self = format!("{self}+{}", (flags - self.known).label()).as_str().into();
        }
    }
}

impl From<&str> for NodeState {
    fn from(text: &str) -> Self {
        let text = text.trim().to_uppercase();
        let mut words = Vec::from_iter(text.split('+'));
        // Slurm's commands give the flags in different orders.
        words[1..].sort_unstable_by_key(|word| word.to_lowercase());
        let known = words.iter().filter_map(|word| State::from_name(word)).collect();
        Self { label: words.join("+").to_lowercase(), known }
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_is_not_known_is_still_shown() {
        let mut state = NodeState::from("IDLE+NOT_RESPONDING+NOVEL+DRAIN");
        state.add(State::RESERVED);
        state.add(State::RESERVED);
        assert_eq!(state.to_string(), "idle+drain+not_responding+novel+reserved");
        assert_eq!(state.only(State::OUT_OF_SERVICE), State::DRAIN);
        assert!(!NodeState::from("novel").has(State::all()));
    }
}
