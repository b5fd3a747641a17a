//! Named tokens. They are kept in memory too, so that a broken database locks nobody out.

use std::time::Duration;

use headwarden_model::{Fault, NamedToken, Scope, Source};
use headwarden_slurm_conf::hostlist::is_name;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::revocations::{self, Hashes};
use crate::{Daemon, Error, Result};

const MAX_TOKENS: usize = 200;

/// How long a revocation waits to reach the backups. It is tried again if their mount is slow.
const TIME_TO_BACK_UP: Duration = Duration::from_secs(10);

fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Daemon {
    pub fn tokens(&self) -> Vec<NamedToken> {
        self.tokens.borrow().clone()
    }

    /// Hashes are compared, so the time that takes tells nothing of a secret.
    pub fn token_with(&self, secret: &str) -> Option<NamedToken> {
        let sha256 = hash(secret);
        self.tokens.borrow().iter().find(|token| token.sha256 == sha256).cloned()
    }

    /// Returns it with its secret, which is not kept.
    pub async fn create_token(
        &self,
        name: &str,
        scope: Scope,
        who: &str,
    ) -> Result<(NamedToken, String)> {
        if !is_name(name) || name.len() > 64 {
            return Err(Error::Invalid("name: expected up to 64 letters, digits and -_.".into()));
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::Unavailable(format!("no randomness: {error}")))?;
        let secret = format!("hw_{}", hex::encode(random));
        let token = NamedToken {
            name: name.to_owned(),
            scope,
            sha256: hash(&secret),
            created_by: who.to_owned(),
            created_at: Timestamp::now(),
        };

        let _controls = self.controls.lock().await;
        let mut tokens = self.tokens();
        if tokens.iter().any(|it| it.name == name) {
            return Err(Error::Conflict(format!(
                "there is a token {name} already; revoke it first"
            )));
        }
        if tokens.len() >= MAX_TOKENS {
            return Err(Error::Conflict(format!(
                "there are {MAX_TOKENS} tokens already; revoke some first"
            )));
        }
        tokens.push(token.clone());
        self.set_tokens(tokens, format!("{who} created the {scope} token {name}")).await?;
        Ok((token, secret))
    }

    pub async fn revoke_token(&self, name: &str, who: &str) -> Result<NamedToken> {
        let token = self.tokens().into_iter().find(|token| token.name == name);
        let token = token.ok_or_else(|| Error::NotFound(format!("there is no token {name:?}")))?;
        let revoked = self.revoke(&[token.sha256.clone()].into()).await;
        revoked.map_err(|fault| Error::Unavailable(fault.message))?;

        let (controls, summary) =
            (self.controls.lock().await, format!("{who} revoked the token {name}"));
        // The revocation holds without the database, as it must on a full disk.
        if self.set_tokens(self.tokens(), summary.clone()).await.is_err() {
            let _ = self.record(&[self.own_event(summary)]).await;
        }
        drop(controls);
        let _ = tokio::time::timeout(TIME_TO_BACK_UP, self.refresh(Source::Backup)).await;
        Ok(token)
    }

    /// From now on these tokens work in no database.
    pub(crate) async fn revoke(&self, hashes: &Hashes) -> std::result::Result<(), Fault> {
        let _controls = self.controls.lock().await;
        revocations::add(&self.config.paths.state_dir, hashes)?;
        self.tokens.send_modify(|tokens| tokens.retain(|token| !hashes.contains(&token.sha256)));
        Ok(())
    }

    /// The database may be a copy from before a revocation.
    pub(crate) fn drop_revoked_tokens(&self) -> Result<()> {
        let revoked = revocations::read(&self.config.paths.state_dir);
        let revoked = revoked.map_err(|fault| Error::Unavailable(fault.message))?;
        self.tokens.send_modify(|tokens| tokens.retain(|token| !revoked.contains(&token.sha256)));
        Ok(())
    }

    async fn set_tokens(&self, tokens: Vec<NamedToken>, summary: String) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.set_tokens(&tokens).await?;
        transaction.add_event(&self.own_event(summary)).await?;
        transaction.commit().await?;
        self.tokens.send_replace(tokens);
        Ok(())
    }
}
