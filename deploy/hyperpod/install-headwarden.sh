#!/usr/bin/env bash
# A HyperPod lifecycle script: the service on controllers, the command on login nodes, and nothing on the rest.
# It takes the .deb, and a headwarden.toml if there is one, from its own folder. It always exits with 0.

here=$(dirname "$(readlink -f "$0")")
say() { echo "install-headwarden: $*"; }

if [[ ${1:-} != --install ]]; then
  # HyperPod gives up on a node whose script fails or takes too long.
  # It uploads this log to CloudWatch, and nothing else that a script prints.
  mkdir -p /var/log/provision
  { timeout --kill-after 10 300 bash "$0" --install </dev/null || say "not installed; provisioning goes on without it"; } 2>&1 |
    tee -a /var/log/provision/provisioning.log
  exit 0
fi
set -euo pipefail

# It may hold secrets, and HyperPod downloads the folder to every node.
[[ ! -e $here/headwarden.toml ]] || chmod go= "$here/headwarden.toml" || say "other users may be able to read $here/headwarden.toml"

deb=$(find "$here" -maxdepth 1 -name "headwarden_*_$(dpkg --print-architecture).deb" | sort -V | tail -n 1)
[[ $deb ]] || { say "$here has no package for this architecture"; exit 1; }

unpacked=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$unpacked"' EXIT
dpkg-deb --extract "$deb" "$unpacked"
mapfile -t addresses < <(ip -o -4 address | awk '{ sub("/.*", "", $4); print $4 }')
resources=${SAGEMAKER_RESOURCE_CONFIG_PATH:-/opt/ml/config/resource_config.json}
parameters=$(dirname "$resources")/provisioning_parameters.json
[[ -e $parameters ]] || parameters=$here/provisioning_parameters.json
role=$("$unpacked/usr/bin/headwarden" role "${addresses[@]}" --resource-config "$resources" --provisioning-parameters "$parameters")

config=/etc/headwarden/config.toml
is_kept_down_by_its_config() {
  ! systemctl is-active --quiet headwarden && ! "$unpacked/usr/bin/headwarden" serve --check >/dev/null 2>&1
}

finish() {
  if [[ $role == controller ]] && is_kept_down_by_its_config; then
    say "$1, but the service does not run; see \"headwarden serve --check\", mend headwarden.toml and run this again"
  else
    say "$1"
  fi
  exit 0
}

case $role in
  controller)
    # Before the first start, which looks for a backup where this says.
    if cmp -s "$here/headwarden.toml" $config; then
      chmod 600 $config
    elif [[ -e $here/headwarden.toml ]] && { [[ ! -e $config ]] || is_kept_down_by_its_config; }; then
      install -D -m 600 --backup "$here/headwarden.toml" $config
      systemctl try-restart headwarden 2>/dev/null || true
    fi
    ;;
  login) export HEADWARDEN_NO_SERVICE=1 ;;
  *) say "nothing to do on a $role node"; exit 0 ;;
esac

is_installed() { [[ $(dpkg-query --show --showformat '${Status}' headwarden 2>/dev/null) == *' installed' ]]; }
if is_installed && cmp -s "$unpacked/usr/bin/headwarden" /usr/bin/headwarden; then
  finish "it is installed already"
fi
# unattended-upgrades often holds dpkg's lock on a new instance.
until said=$(LC_ALL=C dpkg --install "$deb" 2>&1); do
  [[ $said == *' lock'* ]] || { echo "$said"; exit 1; }
  sleep 2
done
echo "$said"
finish "installed on this $role node"
