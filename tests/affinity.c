/* For the sandboxes, whose nodes declare more CPUs than the host has. The mask that a scheduler sets is kept in a
   file under DIR instead of being applied, and is handed back when asked (inherited from parents). */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
/* File name for a pid (with its start time, as pids are reused); returns the parent. */
static int key(int pid, char *out) {
  char buf[1024], *p; int ppid = 0; unsigned long long t = 0;
  sprintf(buf, "/proc/%d/stat", pid);
  FILE *f = fopen(buf, "r");
  if (f && fgets(buf, sizeof buf, f) && (p = strrchr(buf, ')')))
    sscanf(p + 2, "%*c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu", &ppid, &t);
  if (f) fclose(f);
  sprintf(out, DIR "/%d.%llu", pid, t);
  return ppid;
}
int sched_setaffinity(pid_t pid, size_t n, const cpu_set_t *m) {
  char name[4096]; key(pid ? pid : getpid(), name);
  FILE *f = fopen(name, "w");
  if (!f) return -1;
  fwrite(m, 1, n, f);
  return fclose(f);
}
int sched_getaffinity(pid_t pid, size_t n, cpu_set_t *m) {
  if (n * 8 < NCPU) { errno = EINVAL; return -1; }  /* the caller retries with a larger set */
  char name[4096]; memset(m, 0, n);
  for (int p = pid ? pid : getpid(); p > 1;) {
    p = key(p, name);
    FILE *f = fopen(name, "r");
    if (f) { size_t got = fread(m, 1, n, f); fclose(f); if (got) return 0; }
  }
  for (int i = 0; i < NCPU; i++) CPU_SET_S(i, n, m);
  return 0;
}
