extends: slurm
name: lumi
description: CSC. Four MI250X per LUMI-G node, seen as eight GPUs.
source: https://github.com/Lumi-supercomputer/lumi-userguide (docs/runjobs/scheduled-jobs, as of October 2024)
cores_per_node: 56  # the first core of each L3 region is reserved
gpus_per_node: 8
gpu_vendor: amd
gpu_binding: wrapper
gpu_order: [4, 5, 2, 3, 6, 7, 0, 1]
gpu_cores: [1-7, 9-15, 17-23, 25-31, 33-39, 41-47, 49-55, 57-63]
gpu_aware_mpi: true
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
queue: standard-g
limits:
  - {max_nodes: 1024, wall_time: 48h}
queues:
  small-g: {max_nodes: 4, wall_time: 72h}
  dev-g: {max_nodes: 32, wall_time: 3h}
max_jobs: 200
