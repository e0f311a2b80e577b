# A Job that runs all its pods at once.
apiVersion: batch/v1
kind: Job
metadata:
  name: render
spec:
  completions: 600
  parallelism: 600
  template:
    metadata:
      annotations:
        # Only the sandbox reads this: its simulated pods succeed after that long.
        sandbox.stencil.sh/run-for: 2m
    spec:
      restartPolicy: Never
      containers:
        - name: render
          image: busybox:1.37
          command: [sleep, "120"]
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
