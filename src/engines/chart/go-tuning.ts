/** A run of kustomize or helm is short, and has one core to itself. Collecting garbage less often saves a third of its time. */
export const GO_TUNING = { GOGC: '800', GOMEMLIMIT: process.env.GOMEMLIMIT ?? '400MiB', GOMAXPROCS: '1' };
