name: lassen
description: LLNL. Four V100 per node.
source:
  - https://hpc.llnl.gov/banks-jobs/running-jobs/slurm-srun-versus-ibm-csm-jsrun
  - https://github.com/BLAST-WarpX/warpx (Tools/machines/lassen-llnl)
scheduler: lsf
csm: true
launcher: jsrun
account_flag: -G
cores_per_node: 40
gpus_per_node: 4
gpu_vendor: nvidia
gpu_aware_mpi: true
gpu_aware_args: [-M, -gpu]
max_wall_time: 2h  # a cautious choice, not LLNL's limit
