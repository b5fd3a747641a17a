//! Puts notices in each receiver's form, and sends them once. The daemon's outbox decides when, and tries again.

mod channel;
mod forms;
mod secret;
mod send;

pub use channel::{Channel, Receiver};
pub use forms::Sender;
pub use secret::Secret;
pub use send::{Postman, Undelivered};
