# Prometheus rules for kubefit. Every web server reports the same figures, so each rule takes one of them.
groups:
  - name: kubefit
    rules:
      - alert: KubefitCheckFails
        expr: max by (check, cluster) (kubefit_check_fits) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The check {{ $labels.check }} on the cluster {{ $labels.cluster }} no longer says yes.
          description: Its page under /api/v1/checks/ says why, and what has changed.
      - alert: KubefitHasNoWorkers
        expr: max(kubefit_workers) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No kubefit worker is running, so jobs wait and checks keep their last verdict.
      - alert: KubefitSnapshotIsOld
        expr: max by (cluster) (kubefit_snapshot_age_seconds) > 24 * 3600 and on (cluster) kubefit_check_fits
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.cluster }} has not been synced for a day, so its checks may be out of date.
