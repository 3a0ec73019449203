extends: slurm
name: alps
description: CSCS (Daint). Four GH200 per node.
source: https://github.com/eth-cscs/cscs-docs (docs/clusters/daint.md, docs/running/slurm.md)
cores_per_node: 288
gpus_per_node: 4
gpu_vendor: nvidia
gpu_binding: wrapper
gpu_aware_mpi: true
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
submit_args: [--mem=450G]  # some Alps clusters refuse --mem=0; add --uenv= and --view= for your software
queue: normal
max_wall_time: 24h
queues:
  debug: {max_nodes: 2, wall_time: 30m}
