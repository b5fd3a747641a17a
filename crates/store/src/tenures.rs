use headwarden_model::hyperpod::Tenure;

use crate::{Result, Store, Transaction, time};

type Row = (String, String, String, String, i64);

impl Transaction {
    pub async fn add_tenure(&mut self, tenure: &Tenure) -> Result<()> {
        sqlx::query(
            "INSERT INTO tenures (node, instance, address, group_name, since) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(tenure.node.as_ref())
        .bind(tenure.instance.as_ref())
        .bind(&tenure.address)
        .bind(tenure.group.as_ref())
        .bind(tenure.since.as_microsecond())
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }
}

impl Store {
    /// Those of every node, oldest first.
    pub async fn tenures(&self) -> Result<Vec<Tenure>> {
        let query = sqlx::query_as(
            "SELECT node, instance, address, group_name, since FROM tenures ORDER BY id",
        );
        query.fetch_all(&self.readers).await?.into_iter().map(read).collect()
    }

    /// Those of the node that last had this name, instance or address, oldest first.
    pub async fn tenures_of(&self, known_as: &str) -> Result<Vec<Tenure>> {
        let query = sqlx::query_as(
            "SELECT node, instance, address, group_name, since FROM tenures
             WHERE node = (SELECT node FROM tenures WHERE ? IN (node, instance, address) ORDER BY id DESC)
             ORDER BY id",
        );
        query.bind(known_as).fetch_all(&self.readers).await?.into_iter().map(read).collect()
    }
}

fn read((node, instance, address, group, since): Row) -> Result<Tenure> {
    let (node, instance, group) = (node.into(), instance.into(), group.into());
    Ok(Tenure { node, instance, address, group, since: time(since)? })
}
