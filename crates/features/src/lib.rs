//! Holds no code.
//!
//! Cargo picks a library's features from the packages being built, and any change to the
//! features of one that the AWS SDK uses compiles the SDK again, for many minutes. The `aws`
//! crate depends on this one, and this one on every library of the workspace, so the SDK sees
//! the same features whichever packages are selected. Add a new library here as well.
