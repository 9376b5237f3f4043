apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/cluster/state/containerd.sock
tlsCertFile: serving.crt
tlsPrivateKeyFile: serving.key
authentication:
  x509:
    clientCAFile: ca.crt
maxPods: 250
podLogsDir: /run/cluster/state/pod-logs
volumePluginDir: /run/flex
resolvConf: ""

# Leave the host as it is.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false

# The images can't be pulled again, so a full disk must not cost them.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
