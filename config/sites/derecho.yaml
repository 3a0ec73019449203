extends: pbs
name: derecho
description: NSF NCAR. Four A100 per GPU node.
source: https://github.com/NCAR/HPC-Docs (docs/pbs, docs/compute-systems/derecho)
mpi: pals
cores_per_node: 64
gpus_per_node: 4
gpu_vendor: nvidia
gpu_cores: [0-15, 16-31, 32-47, 48-63]
gpu_aware_mpi: true  # load the cuda module
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
submit_args: [-l, place=scatter]
queue: main
limits:
  - {max_nodes: 82, wall_time: 12h}
queues:
  develop: {wall_time: 6h}  # its nodes are shared
