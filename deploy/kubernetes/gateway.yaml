apiVersion: apps/v1
kind: Deployment
metadata:
  name: tarn-gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app: tarn-gateway}
  template:
    metadata:
      labels: {app: tarn-gateway}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: gateway
          image: tarn
          command: [gateway]
          envFrom:
            - configMapRef: {name: tarn-settings}
            - secretRef: {name: tarn}
          env:
            - {name: TARN_GATEWAY_ADDR, value: "0.0.0.0:6969"}
            - {name: TARN_GATEWAY_ADVERTISED_ADDR, value: "tarn-gateway:6969"}
            - {name: GOMEMLIMIT, value: 920MiB}
          ports:
            - {name: http, containerPort: 8080}
            - {name: kafka, containerPort: 6969}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/tarn}
      volumes:
        - name: config
          configMap: {name: tarn-config}
---
apiVersion: v1
kind: Service
metadata:
  name: tarn-gateway
spec:
  selector: {app: tarn-gateway}
  ports:
    - {name: kafka, port: 6969, targetPort: kafka}
