//! Serves a simulated account with so many workers until it is killed, and prints its endpoint. For the benchmarks.

use headwarden_sim::{Account, minutes_ago};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workers = std::env::args().nth(1).ok_or("usage: account WORKERS")?.parse()?;
    let account = Account::start(workers).await?;
    account.state().is_continuous = true;
    for node in 1..=workers {
        account.state().log(node, minutes_ago(600), "[SageMaker] The lifecycle scripts succeeded.");
    }
    println!("{}", account.endpoint());
    std::future::pending().await
}
