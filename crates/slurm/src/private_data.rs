//! What slurmdbd hides from users.

use headwarden_host::Command;
use headwarden_model::Fault;
use headwarden_model::conf::Version;
use headwarden_model::job::PrivateData;

use crate::client::{SlurmClient, TIMEOUT};
use crate::output::understood;
use crate::parse::field;

impl SlurmClient {
    pub(crate) async fn read_private_in_accounting(
        &self,
        client_config: &Version,
    ) -> Result<PrivateData, Fault> {
        let output = self
            .ask_with(Some(client_config), self.command(&["sacctmgr", "show", "config"]))
            .await?;
        let (shown, is_its_own) = understood("sacctmgr show config", output, |text| {
            let (_, slurmdbd) = text.split_once("SlurmDBD configuration")?;
            // From 26.05, sacctmgr prints slurm.conf's value in the place of slurmdbd's.
            let is_its_own = field(slurmdbd, "SLURMDBD_VERSION").is_none_or(|it| it < "26");
            Some((PrivateData::parse(field(slurmdbd, "PrivateData")?), is_its_own))
        })?;
        if is_its_own { Ok(shown) } else { self.private_in_its_file().await }
    }

    /// The file has a password and may be on a mount that hangs, so a command takes the one setting out.
    async fn private_in_its_file(&self) -> Result<PrivateData, Fault> {
        let file = self.install.slurm_conf.with_file_name("slurmdbd.conf");
        let script = r"s/#.*//; s/^\s*include\s.*/all/Ip; s/.*\bPrivateData\s*=\s*(\S*).*/\1/Ip";
        let sed = Command::new("sed", ["-nE", script, &file.to_string_lossy()], TIMEOUT);
        Ok(PrivateData::parse(&self.runner.run(sed).await?.checked("reading slurmdbd.conf")?))
    }
}
