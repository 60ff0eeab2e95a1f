# Every replica reports the gauges, so they are read with max. Counters are summed.
groups:
  - name: countersign
    rules:
      - alert: CountersignHasNoLeader
        expr: absent(leader_election_master_status{name="countersign"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads, so nothing is applied, repaired or undone.
          description: Read the logs of the Deployment countersign.
      - alert: CountersignSigningKeyMissing
        expr: max(countersign_signing_key_missing) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The signing key is missing, so nothing can be approved or applied.
          description: Restore the Secret countersign-keys from a backup.
      - alert: CountersignMemberStale
        expr: min by (cluster) (countersign_fleet_member_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot serve a member of its fleet, so nobody can decide on that cluster's Proposals.
          description: Read the hub's page Clusters, or run countersign doctor on the hub.
      - alert: CountersignProposalWaitsLong
        expr: max(countersign_oldest_waiting_proposal_seconds) > 4 * 3600
        labels: {severity: info}
        annotations:
          summary: A Proposal has waited for a decision for more than four hours.
          description: Run kubectl get proposals --all-namespaces.
      - alert: CountersignPatchStopped
        expr: max by (reason) (countersign_patches{state="Error", reason!~"NotApproved|UndoIncomplete"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} patches have stopped with {{ $labels.reason }}."
          description: Run kubectl get objectpatches,clusterobjectpatches --all-namespaces.
      - alert: CountersignUndoIncomplete
        expr: max(countersign_patches{reason="UndoIncomplete"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} changes should have been undone, and may still be in force."
          description: Run kubectl get objectpatches,clusterobjectpatches --all-namespaces, and read the status of each one with the reason UndoIncomplete.
      - alert: CountersignRepairsOften
        expr: sum(increase(countersign_repairs_total[1h])) > 30
        labels: {severity: warning}
        annotations:
          summary: Something keeps putting patched fields back.
          description: Find the patch by its Repairs column, and run countersign why on its target.
      - alert: CountersignRemedyFailed
        expr: max by (type) (countersign_remedies{state="Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} remedies of the type {{ $labels.type }} have failed."
          description: The patch's status.gitOps.remedy.message says why.
      - alert: CountersignOutsideErrors
        expr: >-
          sum by (service) (rate(countersign_outside_requests_total{result!="ok"}[10m]))
          / sum by (service) (rate(countersign_outside_requests_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most requests to {{ $labels.service }} fail.
          description: Approved changes are still applied. Check the service and its credentials.
      - alert: CountersignCannotNotify
        expr: sum by (channel) (increase(countersign_notification_failures_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Proposals do not reach {{ $labels.channel }}.
          description: The Proposals' Notified condition says why. The review page still takes decisions.
      - alert: CountersignAuditExportFails
        expr: sum(increase(countersign_audit_export_failures_total[1h])) > 0 and max(countersign_audit_backlog_segments) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The audit log is not being exported.
          description: Nothing is lost, but the log grows in etcd until an export succeeds.
      - alert: CountersignAuditBacklog
        expr: max(countersign_audit_backlog_bytes) > max(countersign_audit_backlog_limit_bytes > 0) / 2
        labels: {severity: warning}
        annotations:
          summary: Unexported audit records have passed half of their limit.
          description: At the limit, new Proposals are refused. Set up an export, or repair it. If packing is off, turn it on.
      - alert: CountersignAuditBacklogNearlyFull
        expr: max(countersign_audit_backlog_bytes) > max(countersign_audit_backlog_limit_bytes > 0) * 0.9
        labels: {severity: critical}
        annotations:
          summary: Unexported audit records have passed nine tenths of their limit.
          description: New Proposals will soon be refused. Export the log, or raise --audit-max-backlog.
      - alert: CountersignAuditPackingFails
        expr: sum(increase(countersign_audit_pack_failures_total[30m])) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The audit log is not being packed.
          description: Nothing is lost, but the log grows about ten times as fast. countersign doctor says why.
      - alert: CountersignReconcileErrors
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="countersign"}[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller {{ $labels.controller }} keeps failing.
          description: Read the leader's log.
