extends: slurm
name: perlmutter
description: NERSC. Four A100 per GPU node.
source:
  - https://docs.nersc.gov/systems/perlmutter/architecture
  - https://docs.nersc.gov/jobs/policy
  - https://github.com/BLAST-WarpX/warpx (Tools/machines/perlmutter-nersc)
cores_per_node: 64
gpus_per_node: 4
gpu_vendor: nvidia
# Slurm's own binding hides the other GPUs from a rank, which breaks GPU-aware MPI here.
gpu_binding: wrapper
gpu_order: [3, 2, 1, 0]
gpu_aware_mpi: true
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1}
submit_args: [--constraint=gpu]
queue_flag: --qos
queue: regular
max_wall_time: 2h  # a cautious choice, not NERSC's limit
