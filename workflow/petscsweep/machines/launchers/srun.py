import re

from petscsweep.machines.flags import Flag, Spelling
from petscsweep.machines.launchers.base import Launcher, cores_of_ranks
from petscsweep.machines.site import Layout, Site

OTHER_GPU_COUNTS = r"--gres[= ](\S*,)?gpu|--gpus[= ]|-G|--gpus-per-(task|socket)"


class Srun(Launcher):
    spelling = Spelling(
        (
            "--ntasks -n", "--nodes -N", "--cpus-per-task -c", "--ntasks-per-node", "--ntasks-per-gpu",
            "--gpus-per-node", "--gpu-bind", "--cpu-bind --cpu_bind", "--distribution -m", "--export", "--mpi",
            "--mem --mem-per-cpu --mem-per-gpu", "--kill-on-bad-exit -K",
        ),
        rivals=(
            ("--cpus-per-gpu", "--cpus-per-task"),
            ("--hint", "--cpu-bind"),
            ("--ntasks-per-gpu", "--ntasks-per-node"),
            ("--ntasks-per-node|--gpus-per-(task|socket)", "--ntasks-per-gpu"),
            (OTHER_GPU_COUNTS, "--gpus-per-node"),
        ),
    )  # fmt: skip
    variable_prefixes = ("SLURM_",)
    rank_variables = ("SLURM_PROCID", "SLURM_LOCALID")

    def command(self, site: Site) -> list[str]:
        return ["srun"]

    def flags(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[Flag]:
        of_ranks = cores_of_ranks(site, layout) if site.gpu_binding == "wrapper" else []
        words = [f"-n{layout.ranks}", f"-N{layout.nodes}"]
        # Slurm 22.05 does not pass the job's -c on to srun. With it, a mask could name only the step's own cores.
        if not of_ranks:
            words += [f"-c{layout.cores_per_rank}"]
        if not layout.gpus:
            words += [f"--ntasks-per-node={layout.ranks_per_node}"]
        elif site.gpu_binding == "wrapper":
            words += _for_the_wrapper(site, layout, of_ranks)
        else:
            # Without --gpus-per-node, srun takes the job's, and starts ranks for all of them whatever -n says.
            words += [f"--gpus-per-node={layout.gpus_per_node}", f"--ntasks-per-gpu={layout.ranks_per_gpu}"]
            if site.gpu_binding == "closest" and layout.gpus_per_node == site.gpus_per_node:
                # Block distribution lets ranks straddle L3 regions, and then some GPUs get none.
                words += ["--gpu-bind=closest", "--distribution=block:cyclic"]
            else:
                words += [f"--gpu-bind=single:{layout.ranks_per_gpu}"]
        # --mem=0 is all the job's memory, where a step would get only its cores' share.
        return [[word] for word in (*words, "--mem=0", "--kill-on-bad-exit=1")]

    def binds_gpus(self, site: Site) -> bool:
        return True

    def isolates_gpus(self, site: Site) -> bool:
        """`closest`, or a flag of the site's own, is a centre's advice, and so is known to work there."""
        return site.gpu_binding == "single" and not re.search(
            "--gpu-bind|--gpus-per-task|task-sharing", " ".join(site.launcher_args)
        )

    def passing_on(self, flag: Flag, env_names: tuple[str, ...]) -> Flag:
        meaning, value = self.spelling.read(flag)
        if meaning != "--export" or "ALL" in value.upper().split(","):
            return flag
        own = [] if value.upper() in ("NONE", "NIL") else [value]
        return ["--export=" + ",".join([*env_names, *own])]


def _for_the_wrapper(site: Site, layout: Layout, of_ranks: list[tuple[int, ...]]) -> list[str]:
    """Slurm shows every rank all the step's GPUs, and so puts no barrier between them."""
    words = [f"--ntasks-per-node={layout.ranks_per_node}"]
    if site.exclusive:
        words += [f"--gpus-per-node={site.gpus_per_node}", "--gpu-bind=none"]
    else:  # with --gpu-bind=none, Slurm 22.05 does not say which GPUs are the job's
        words += [f"--gpus-per-node={layout.gpus_per_node}"]
    masks = ",".join(hex(sum(1 << core for core in own)) for own in of_ranks)
    return [*words, f"--cpu-bind=mask_cpu:{masks}" if masks else "--cpu-bind=cores", "--distribution=block:block"]
