# Prometheus alert rules. Give each etcd its own job: both controllers of a pair, or every member.
groups:
  - name: etcd-agent
    rules:
      - alert: EtcdAgentDown
        expr: up{job=~"etcd-agent.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The daemon does not answer, so nothing may be probing or backing up etcd.
          description: Run `systemctl status etcd-agent`.
      - alert: EtcdNotServing
        expr: max by (job) (etcd_agent_state{state=~"running|degraded"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host is serving etcd.
          description: Run `etcd-agent status` on each host.
      - alert: EtcdServingTwice
        expr: sum by (job) (etcd_agent_state{state=~"running|degraded"}) > 1 unless on (job) etcd_agent_cluster_takes_backups
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: More than one controller is serving etcd, so the data may be diverging.
          description: Check the HA manager and DRBD.
      - alert: EtcdFailed
        expr: etcd_agent_state{state="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: etcd has failed, and the agent will not restart it.
          description: Run `etcd-agent doctor`.
      - alert: EtcdDegraded
        expr: etcd_agent_state{state="degraded"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: etcd is alive but unwell, and a restart would not help.
          description: Run `etcd-agent doctor`.
      - alert: EtcdMemberUnhealthy
        expr: max by (job, member) (etcd_agent_member_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A member of the cluster is down or far behind.
          description: Run `etcd-agent member list`.
      - alert: EtcdRestarting
        expr: sum without (cause) (increase(etcd_agent_restarts_total{cause!="planned"}[30m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: etcd was restarted three times or more in 30 minutes.
          description: Run `etcd-agent events`.
      - alert: EtcdAgentPaused
        expr: etcd_agent_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Automatic actions have been suspended for an hour.
          description: Run `etcd-agent resume`.
      - alert: EtcdBackupFailing
        expr: etcd_agent_backup_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Backups are failing.
          description: "`etcd-agent status` gives the reason."
      # By time, not by count: one revision that waits for minutes matters, and a thousand in flight do not.
      - alert: EtcdBackupBehind
        expr: etcd_agent_backup_lag_revisions > 0 and etcd_agent_backup_revision < etcd_agent_revision offset 2m
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Changes made over two minutes ago are not in the local backup.
          description: Run `etcd-agent doctor`.
      - alert: EtcdDataDamaged
        expr: etcd_agent_verify_success == 0
        labels: {severity: critical}
        annotations:
          summary: The last verification found damage in the data.
          description: Run `etcd-agent repair --dry-run`.
      - alert: EtcdDrillFailed
        expr: etcd_agent_drill_success == 0 unless etcd_agent_cluster_takes_backups == 0
        labels: {severity: critical}
        annotations:
          summary: The newest backup could not be restored in a drill.
          description: Run `etcd-agent backup verify`.
      - alert: EtcdDrillOverdue
        expr: time() - etcd_agent_drill_time_seconds > 8 * 86400 and etcd_agent_wanted == 1 unless etcd_agent_cluster_takes_backups == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No restore drill has run for over a week.
          description: Run `etcd-agent backup drill`.
      - alert: EtcdOffsiteBehind
        expr: etcd_agent_offsite_lag_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The off-site copy is more than 15 minutes behind.
          description: "`etcd-agent status` gives the reason."
      - alert: EtcdQuotaNearlyFull
        expr: etcd_agent_db_size_bytes / (etcd_agent_db_quota_bytes > 0) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The database is above 85% of its quota.
          description: Compact it and run `etcd-agent defrag`, or raise the quota.
      - alert: EtcdVolumeNearlyFull
        expr: etcd_agent_volume_free_bytes / etcd_agent_volume_size_bytes < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Less than 10% of the volume is free.
          description: Run `etcd-agent clean`, or grow the volume.
      - alert: EtcdDrbdNotRedundant
        expr: etcd_agent_drbd_redundant == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: DRBD does not have two current copies of the data.
          description: Run `drbdadm status`.
      - alert: EtcdCertificateExpiring
        expr: etcd_agent_certificate_expiry_time_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate expires within 14 days.
          description: Run `etcd-agent certs status`.
