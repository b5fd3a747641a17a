use headwarden_model::world::World;
use headwarden_model::{Event, EventKind};
use jiff::Timestamp;
use tokio::sync::watch;

/// The one world, which each part reads, and writes its own fields of.
#[derive(Clone)]
pub struct SharedWorld(watch::Sender<World>);

impl SharedWorld {
    pub fn new(world: World) -> Self {
        Self(watch::Sender::new(world))
    }

    /// A copy as of now.
    pub fn get(&self) -> World {
        World { now: Timestamp::now(), ..self.borrow().clone() }
    }

    /// For a glance, since no part can write meanwhile.
    pub fn borrow(&self) -> watch::Ref<'_, World> {
        self.0.borrow()
    }

    /// Changes it, which leads to a review.
    pub fn update(&self, change: impl FnOnce(&mut World)) {
        self.0.send_modify(change);
    }

    /// The same, with a review only if `change` returns true.
    pub fn update_if(&self, change: impl FnOnce(&mut World) -> bool) {
        self.0.send_if_modified(change);
    }

    pub fn subscribe(&self) -> watch::Receiver<World> {
        self.0.subscribe()
    }

    /// An event of the daemon's own, about the head node.
    pub fn own_event(&self, kind: EventKind, summary: String) -> Event {
        Event::new(kind, Timestamp::now(), "headwarden", self.borrow().head(), summary)
    }
}
