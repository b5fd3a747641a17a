//! What the daemon has recorded, from its database when it cannot be asked.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use headwarden_store::{EventFilter, Store, Window};
use headwarden_wire::Audience::Trusted;
use headwarden_wire::{Event, Incident, NodeProbe, Page, Run};

use crate::Bundle;

/// One of the API's lists, and how many of its latest items go in.
#[derive(Clone, Copy)]
pub struct List {
    pub name: &'static str,
    pub most: u32,
}

const INCIDENTS: List = List { name: "incidents", most: 200 };
const EVENTS: List = List { name: "events", most: 5000 };
const RUNS: List = List { name: "runs", most: 100 };

pub const LISTS: [List; 3] = [INCIDENTS, EVENTS, RUNS];

impl List {
    pub fn file(self) -> String {
        format!("{}.json", self.name)
    }

    fn window(self) -> Window {
        Window::newest(self.most)
    }
}

impl Bundle {
    pub async fn add_database(&mut self, state_dir: &Path) {
        let store = match Store::open_to_read(state_dir).await {
            Ok(store) => store,
            Err(why) => return self.add("the history", Err(why.to_string())),
        };
        let incidents = store.incidents(INCIDENTS.window(), false).await;
        let shown =
            |all: Vec<_>| Page::whole(all.iter().map(|it| Incident::new(it, None, Trusted)));
        self.add_json(&INCIDENTS.file(), incidents.map(shown));

        let events = store.events(EVENTS.window(), &EventFilter::default()).await;
        let shown =
            |all: Vec<_>| Page::whole(all.iter().map(|(id, it)| Event::new(*id, it, Trusted)));
        self.add_json(&EVENTS.file(), events.map(shown));

        let shown = |all: Vec<_>| Page::whole(all.iter().map(|it| Run::new(it, Trusted)));
        self.add_json(&RUNS.file(), store.runs(RUNS.window()).await.map(shown));

        let shown = |all: BTreeMap<_, Arc<_>>| {
            Page::whole(
                all.iter().filter_map(|(node, health)| NodeProbe::new(node, health, Trusted)),
            )
        };
        self.add_json("probes.json", store.node_health().await.map(shown));
        store.close().await;
    }
}
