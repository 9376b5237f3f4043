# Records the runner's requests, for tests and benchmarks to count.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - level: Metadata
    userGroups: [system:serviceaccounts]
  - level: None
