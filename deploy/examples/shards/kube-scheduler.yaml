# kube-scheduler's --config, to keep the pods that name "kube-shard" on the nodes
# of the NodeShard "kube".
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  # This one places DaemonSet pods, so it needs every node.
  - schedulerName: default-scheduler
  - schedulerName: kube-shard
    pluginConfig:
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: stencil.sh/shard, operator: In, values: [kube]}
