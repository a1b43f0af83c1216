# Put your onlooker.lock beside onlooker.toml, create the Secret, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - onlooker.yaml
# The ConfigMap's name holds a digest of these files, so a new lock rolls the pods.
configMapGenerator:
  - name: onlooker
    files:
      - onlooker.toml
      - onlooker.lock
images:
  - name: onlooker
    newName: registry.example.com/onlooker
    newTag: 0.1.0
