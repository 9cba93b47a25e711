# Edit tarn.yaml and kubernetes/settings.yaml, push an image and name it below, make the secret, and apply:
#   kubectl create secret generic tarn --from-literal=TARN_NATS_URL=... \
#     --from-literal=TARN_SECRET_KEY=... --from-literal=TARN_ADMIN_KEY=KEY:SECRET
#   kubectl apply -k deploy
# Unless the pods get a role, add the bucket's AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to the secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/settings.yaml
  - kubernetes/api.yaml
  - kubernetes/worker.yaml
  - kubernetes/gateway.yaml
configMapGenerator:
  - name: tarn-config
    files: [tarn.yaml]
images:
  - {name: tarn, newName: tarn, newTag: latest}
