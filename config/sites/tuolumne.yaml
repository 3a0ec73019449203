extends: flux
name: tuolumne
description: LLNL. Four MI300A per node, as on El Capitan.
source:
  - https://github.com/LLNL/mpibind (tutorials/flux)
  - https://github.com/LLNL/benchpark (LlnlElcapitan)
  - https://github.com/BLAST-WarpX/warpx (Tools/machines/tuolumne-llnl)
cores_per_node: 84  # every eighth of the 96 is reserved
gpus_per_node: 4
gpu_vendor: amd
gpu_cores: ['1-7,9-15,17-23', '25-31,33-39,41-47', '49-55,57-63,65-71', '73-79,81-87,89-95']
gpu_aware_mpi: true
gpu_aware_env: {MPICH_GPU_SUPPORT_ENABLED: 1, MPICH_OFI_NIC_POLICY: GPU}
queue: pbatch
max_wall_time: 2h  # a cautious choice, not LLNL's limit; `petscsweep sites --detect` shows that
