//! What the parts of the daemon have in common: the world, the store and the outside.

mod live;
mod recorder;
mod tasks;
mod world;

use std::sync::Arc;

use headwarden_model::host::Host;
use headwarden_model::hyperpod::Cloud;
use headwarden_model::job::Outputs;
use headwarden_model::slurm::Slurm;
use headwarden_store::Store;

pub use self::live::Live;
pub use self::recorder::Recorder;
pub use self::tasks::Tasks;
pub use self::world::SharedWorld;

/// The outside world.
#[derive(Clone)]
pub struct Edges {
    pub host: Arc<dyn Host>,
    pub slurm: Arc<dyn Slurm>,
    /// `None` if AWS is never to be called.
    pub cloud: Option<Arc<dyn Cloud>>,
    pub outputs: Arc<dyn Outputs>,
}

/// Each part takes the handles that it needs.
#[derive(Clone)]
pub struct Shared {
    pub world: SharedWorld,
    pub store: Store,
    pub recorder: Arc<Recorder>,
    pub edges: Edges,
    pub tasks: Tasks,
}
