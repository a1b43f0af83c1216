apiVersion: apps/v1
kind: Deployment
metadata:
  name: onlooker
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: onlooker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: onlooker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than [limits] deadline, so that open questions finish.
      terminationGracePeriodSeconds: 200
      securityContext:
        runAsNonRoot: true
        runAsUser: 8470
        runAsGroup: 8470
        fsGroup: 8470
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: onlooker
          image: onlooker
          args: [serve, --log-format, json]
          envFrom:
            - secretRef:
                name: onlooker
          ports:
            - name: admin
              containerPort: 8470
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/onlooker, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: onlooker
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: onlooker
spec:
  selector:
    app.kubernetes.io/name: onlooker
  ports:
    - name: admin
      port: 8470
      targetPort: admin
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onlooker
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: onlooker
