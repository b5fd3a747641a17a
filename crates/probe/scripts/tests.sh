# shellcheck shell=bash disable=SC2034
# Loads a node that a run holds. It follows harness.sh, and is followed by its call.

max_lines=20000
watcher=end_with_srun
unset CUDA_VISIBLE_DEVICES

# Slurm does not end a step without a job when its srun dies, so this asks whether srun still listens.
end_with_srun() {
  while sleep 1 && kill -0 "$1"; do
    local srun=/dev/tcp/$SLURM_SRUN_COMM_HOST/$SLURM_SRUN_COMM_PORT
    [[ $(timeout 5 bash -c ": <>$srun" 2>&1) != *refused* ]] || kill -KILL -- "-$1"
  done
} >/dev/null

dcgm() { trusted dcgmi diag -r "$1" -j; }

# AWS's images build it once for each CUDA, off the PATH.
find_all_reduce() {
  type -P all_reduce_perf && return
  shopt -s nullglob
  printf '%s\n' /usr/local/cuda-*/efa/test-cuda-*/all_reduce_perf /opt/nccl-tests/build/all_reduce_per[f] | sort -V | tail -n 1
}

all_reduce() {
  local program gpus dir libraries=
  program=$(find_all_reduce)
  [[ -n $program ]] || { echo 'all_reduce_perf is not there'; return 127; }
  for dir in "${program%/efa/*}"/lib{,64} /opt/amazon/{efa,openmpi,ofi-nccl}/lib{,/*-linux-gnu} /opt/aws-ofi-nccl/lib; do
    [[ -d $dir ]] || continue
    trust "$dir" || return
    libraries+=${libraries:+:}$dir
  done
  gpus=$(trusted nvidia-smi --query-gpu=uuid --format=csv,noheader | grep -c '^GPU-')
  # In a ring with no way between a node's own GPUs, every hop crosses a network card, and the slowest sets the pace.
  LD_LIBRARY_PATH=$libraries NCCL_DEBUG=WARN NCCL_ALGO=Ring NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1 NCCL_NVLS_ENABLE=0 \
    trusted "$program" -b 1G -e 1G -g "$((gpus ? gpus : 1))" -w 5 -n 30 -c 1
}

# run_test SECONDS COMMAND...
run_test() {
  ulimit -l unlimited 2>/dev/null
  bounded test "$1" section test "${@:2}"
}
