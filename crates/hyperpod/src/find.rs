use headwarden_decide::words::list;
use headwarden_model::hyperpod::{Cloud, ClusterRef};
use headwarden_model::{Fault, FaultKind};

const MOST_NAMES: usize = 10;

/// The cluster with this name or ARN. If there is none, the fault names those that there are.
pub async fn find(
    cloud: &dyn Cloud,
    region: Option<&str>,
    name: &str,
) -> Result<ClusterRef, Fault> {
    let of_arn = ClusterRef::new(name, name).map(|cluster| cluster.region);
    let region = cloud.region(of_arn.as_deref().or(region)).await?;
    let fault = match cloud.cluster(&region, name).await {
        Ok((cluster, _)) => return Ok(cluster),
        Err(fault) if matches!(fault.kind, FaultKind::Denied | FaultKind::Missing) => fault,
        Err(fault) => return Err(fault),
    };

    // The list gives the id too, so the logs can be read although the cluster cannot.
    let Ok(all) = cloud.clusters(&region).await else { return Err(fault) };
    if let Some(listed) = all.iter().find(|listed| listed.cluster.answers_to(name)) {
        return Ok(listed.cluster.clone());
    }
    let others = match all.len() {
        0 => "it has none there, so check --region and --profile".to_owned(),
        n => {
            let names = list(all.iter().take(MOST_NAMES).map(|listed| &listed.cluster.name));
            format!("it has {names}{}", if n > MOST_NAMES { " and more" } else { "" })
        }
    };
    Err(Fault::missing(format!("this account has no cluster {name:?} in {region}; {others}")))
}
