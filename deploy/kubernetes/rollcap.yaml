# Three instances of rollcap on a shared store. docs/guides/deploying.md says how to make
# the image, the Secret rollcap and the ConfigMap rollcap-policies.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcap
  labels: {app.kubernetes.io/name: rollcap}
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: rollcap}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rollcap}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that begin with ROLLCAP_
      terminationGracePeriodSeconds: 35 # the pause below, and 25 s to finish requests
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rollcap}
      containers:
        - name: rollcap
          image: rollcap # replace this with the image that you have pushed
          args:
            - serve
            - --listen=:8470
            - --data=/data
            - --config=/etc/rollcap/policies/policies.yaml
            - --store-file=/etc/rollcap/secret/store
            - --secret-file=/etc/rollcap/secret/secret
            - --token-file=/etc/rollcap/secret/tokens
            - --admin-token-file=/etc/rollcap/secret/admin-tokens
            - --log-format=json
          ports:
            - {name: http, containerPort: 8470}
          # Only a start asks about the store. An outage hits every instance at once, and they
          # must stay in the Service to answer as on_store_failure says.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5} # Services take a moment to stop sending here
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole volumes are mounted, because a subPath would not receive edits.
          volumeMounts:
            - {name: policies, mountPath: /etc/rollcap/policies, readOnly: true}
            - {name: secret, mountPath: /etc/rollcap/secret, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: policies
          configMap: {name: rollcap-policies}
        - name: secret
          secret: {secretName: rollcap, defaultMode: 0440}
        - name: data # counts are in the shared store, so nothing here has to last
          emptyDir: {sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: rollcap
  labels: {app.kubernetes.io/name: rollcap}
spec:
  selector: {app.kubernetes.io/name: rollcap}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcap
  labels: {app.kubernetes.io/name: rollcap}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rollcap}
