# The gate after a deploy. The job's image has crdpack and Helm, and KUBECONFIG names the cluster.
deploy:
  stage: deploy
  script:
    - helm upgrade --install shop chart --namespace shop -f production.yaml
    # With the same values, so that it looks for the same objects.
    - crdpack status -f production.yaml --wait --timeout 10m --format junit > health.xml
  artifacts:
    when: always
    reports:
      junit: health.xml
