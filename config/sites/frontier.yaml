extends: slurm
name: frontier
description: OLCF. Four MI250X per node, seen as eight GPUs.
source: https://github.com/olcf/olcf-user-docs (systems/frontier_user_guide.rst)
cores_per_node: 56  # the first core of each L3 region is reserved
gpus_per_node: 8
gpu_vendor: amd
gpu_bandwidth_gbs: 1600
gpu_binding: closest
gpu_order: [4, 5, 2, 3, 6, 7, 0, 1]
gpu_aware_mpi: true  # the program must be linked with libmpi_gtl_hsa
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
queue: batch
limits:
  - {max_nodes: 91, wall_time: 2h}
  - {max_nodes: 183, wall_time: 6h}
  - {max_nodes: 9472, wall_time: 12h}
queues:
  debug: {submit_args: [--partition=batch, --qos=debug]}
  extended: {max_nodes: 64, wall_time: 24h}
max_jobs: 100
