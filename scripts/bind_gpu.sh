#!/bin/bash
# bind_gpu.sh [--intel-tiles=N] RANKS_PER_GPU ORDER PROGRAM...
# Shows each rank its own GPU only, where the launcher does not.
# ORDER (such as 3,2,1,0) counts within the GPUs that the job was given. Of Intel's, it counts tiles.
tiles=
[[ $1 == --intel-tiles=* ]] && tiles=${1#*=} && shift
ranks_per_gpu=$1
IFS=, read -ra order <<<"$2"
shift 2

# An mpiexec's own number comes first, since the scheduler may have started that mpiexec's helpers.
for name in OMPI_COMM_WORLD_LOCAL_RANK MPI_LOCALRANKID MV2_COMM_WORLD_LOCAL_RANK PALS_LOCAL_RANKID PMI_LOCAL_RANK \
    FLUX_TASK_LOCAL_ID SLURM_LOCALID; do
    rank=${!name:-}
    [[ $rank ]] && break
done
slot=${order[${rank:-0} / ranks_per_gpu]}

if [[ $tiles ]]; then
    variable=ZE_AFFINITY_MASK given=${ZE_AFFINITY_MASK:-}
    export ZE_ENABLE_PCI_ID_DEVICE_ORDER=1
    if [[ -z $given ]] && ((tiles > 1)); then
        export ZE_FLAT_DEVICE_HIERARCHY=${ZE_FLAT_DEVICE_HIERARCHY:-COMPOSITE}
        [[ $ZE_FLAT_DEVICE_HIERARCHY == COMPOSITE ]] && slot=$((slot / tiles)).$((slot % tiles))
    fi
elif [[ -e /dev/kfd && ! -e /dev/nvidiactl ]]; then
    # HIP applies CUDA_VISIBLE_DEVICES on top of ROCR_VISIBLE_DEVICES, so just one may choose. Flux sets only the former.
    variable=ROCR_VISIBLE_DEVICES given=${ROCR_VISIBLE_DEVICES:-${HIP_VISIBLE_DEVICES:-${CUDA_VISIBLE_DEVICES:-}}}
    unset CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES
else
    variable=CUDA_VISIBLE_DEVICES given=${CUDA_VISIBLE_DEVICES:-}
fi
if [[ $given ]]; then
    IFS=, read -ra devices <<<"$given"
    slot=${devices[slot]:-}
fi
export "$variable=$slot"
exec "$@"
