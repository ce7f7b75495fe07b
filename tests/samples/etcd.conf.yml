# etcd's own configuration file
name: 'node-1'
data-dir: /srv/etcd/data
wal-dir:
snapshot-count: 10000
quota-backend-bytes: 4294967296
listen-client-urls: https://192.0.2.7:2379,http://localhost:2379
advertise-client-urls: https://etcd.example:2379
listen-peer-urls: http://localhost:2380
initial-cluster: node-1=http://localhost:2380
initial-cluster-state: 'new'
grpc-keepalive-min-time: 5000000000
enable-pprof: yes
proxy: off
client-transport-security:
  cert-file: /etc/ssl/etcd/server.pem
  key-file: /etc/ssl/etcd/server-key.pem
  client-cert-auth: false
  trusted-ca-file: /etc/ssl/etcd/ca.pem
  auto-tls: false
peer-transport-security:
  cert-file:
  allowed-cn: node-1
cipher-suites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384]
log-outputs: [stderr, /var/log/etcd.log]
