extends: pbs
name: aurora
description: ALCF. Six Intel Max GPUs per node, seen as twelve tiles.
source: https://github.com/argonne-lcf/user-guides (docs/aurora/running-jobs-aurora.md)
mpi: pals
cores_per_node: 102  # cores 0 and 52 are reserved
gpus_per_node: 12
gpu_tiles: 2
gpu_vendor: intel
gpu_cores: [1-8, 9-16, 17-24, 25-32, 33-40, 41-48, 53-60, 61-68, 69-76, 77-84, 85-92, 93-100]
gpu_aware_mpi: true
gpu_aware_env: {MPIR_CVAR_ENABLE_GPU: 1}
select: ''
submit_args: [-l, place=scatter, -l, filesystems=flare]
min_wall_time: 5m
limits:
  - {max_nodes: 2, wall_time: 1h, queue: debug}
  - {max_nodes: 255, wall_time: 1h, queue: debug-scaling}
  - {max_nodes: 1024, wall_time: 12h, queue: prod}
  - {max_nodes: 1999, wall_time: 18h, queue: prod}
  - {max_nodes: 10624, wall_time: 24h, queue: prod}
queues:
  debug-scaling: {max_nodes: 256, wall_time: 1h}
  capacity: {max_nodes: 16, wall_time: 168h}
