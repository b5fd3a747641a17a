//! Hints that something changed. Polling stands behind both, so a lost hint costs only time.

use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use notify::{EventKind, RecursiveMode, Watcher};

use crate::UnitNames;

const RETRY: Duration = Duration::from_secs(10);

/// Calls `changed` whenever a file in `dir` does. Never returns.
pub async fn watch_dir(dir: PathBuf, changed: impl Fn() + Clone + Send + 'static) {
    let mut warned = false;
    loop {
        let (dir, changed) = (dir.clone(), changed.clone());
        let started = tokio::task::spawn_blocking(move || {
            let mut watcher =
                notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                    // Our own reads are access events.
                    if !event.is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
                        changed();
                    }
                })?;
            watcher.watch(&dir, RecursiveMode::NonRecursive).map(|()| watcher)
        });
        match started.await {
            Ok(Ok(_watcher)) => {
                if warned {
                    tracing::info!("the config directory is watched again");
                }
                std::future::pending().await
            }
            Ok(Err(error)) if !std::mem::replace(&mut warned, true) => {
                tracing::warn!("cannot watch the config directory, so it is only polled: {error}");
            }
            _ => {}
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Calls `changed` whenever one of the units does, or may have unheard. Never returns.
pub async fn watch_units(names: UnitNames, changed: impl Fn()) {
    let paths: Vec<_> = names.values().flatten().map(|name| object_path(name)).collect();
    let mut warned = false;
    loop {
        if let Err(error) = listen(&paths, &changed).await
            && !std::mem::replace(&mut warned, true)
        {
            tracing::warn!("cannot listen to systemd on D-Bus, so units are only polled: {error}");
        }
        tokio::time::sleep(RETRY).await;
        changed();
    }
}

async fn listen(paths: &[String], changed: &impl Fn()) -> zbus::Result<()> {
    const SYSTEMD: &str = "org.freedesktop.systemd1";
    let bus = zbus::connection::Builder::system().method_timeout(RETRY).build().await?;
    let rule = format!(
        "type='signal',sender='{SYSTEMD}',member='PropertiesChanged',arg0='{SYSTEMD}.Unit'"
    );
    let mut signals = zbus::MessageStream::for_match_rule(rule.as_str(), &bus, None).await?;
    let manager = format!("{SYSTEMD}.Manager");
    bus.call_method(
        Some(SYSTEMD),
        "/org/freedesktop/systemd1",
        Some(manager.as_str()),
        "Subscribe",
        &(),
    )
    .await?;
    // Whatever happened while nobody listened.
    changed();
    while let Some(signal) = signals.next().await {
        if signal?
            .header()
            .path()
            .is_some_and(|path| paths.iter().any(|ours| ours == path.as_str()))
        {
            changed();
        }
    }
    Ok(())
}

fn object_path(unit: &str) -> String {
    let name = format!("{}.service", unit.trim_end_matches(".service"));
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("_{byte:02x}")
        }
    };
    format!("/org/freedesktop/systemd1/unit/{}", name.bytes().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_unit_name_is_escaped_as_systemd_does() {
        assert_eq!(
            super::object_path("cluster-agent"),
            "/org/freedesktop/systemd1/unit/cluster_2dagent_2eservice"
        );
    }
}
