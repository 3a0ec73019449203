extends: pbs
name: polaris
description: ALCF. Four A100 per node.
source: https://github.com/argonne-lcf/user-guides (docs/polaris/running-jobs)
mpi: pals
cores_per_node: 32
gpus_per_node: 4
gpu_vendor: nvidia
gpu_bandwidth_gbs: 1600
gpu_order: [3, 2, 1, 0]
gpu_cores: [0-7, 8-15, 16-23, 24-31]
gpu_aware_mpi: true  # load craype-accel-nvidia80 to build and to run
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
select: system=polaris
submit_args: [-l, place=scatter, -l, 'filesystems=home:eagle']
min_wall_time: 5m
limits:
  - {max_nodes: 2, wall_time: 1h, queue: debug}
  - {max_nodes: 9, wall_time: 1h, queue: debug-scaling}
  - {max_nodes: 24, wall_time: 3h, queue: prod}
  - {max_nodes: 99, wall_time: 6h, queue: prod}
  - {max_nodes: 496, wall_time: 24h, queue: prod}
queues:
  debug-scaling: {max_nodes: 10, wall_time: 1h}
  capacity: {max_nodes: 4, wall_time: 168h}
  preemptable: {max_nodes: 10, wall_time: 72h}
