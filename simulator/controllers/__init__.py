"""What the control plane does before the scheduler sees a pod: workloads, admission, rollouts and added nodes."""
