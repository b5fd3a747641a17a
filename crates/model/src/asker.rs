/// Who a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    Person,
    /// The policy, an alert or a trigger token. None of them can force a guard.
    Machine,
}
