# Jobs for GitLab CI, on a runner that can reach the cloud's floating IPs. Never run.
# PLUGIN_URL is this repository's Git URL. TEMPEST_CONF holds the cloud's tempest.conf: make it a
# variable of the type File, with the environment scope `cloud`. Installing runs other people's code,
# and GitLab gives a variable to a whole job, so it takes two.
unaddressed-install:
  stage: build
  image: python:3.12
  script:
    - python -m venv venv
    - venv/bin/pip install --no-compile "git+$PLUGIN_URL"
  artifacts: {paths: [venv], expire_in: 1 day}

unaddressed-ports:
  needs: [unaddressed-install]
  image: python:3.12
  environment: {name: cloud, action: verify}
  script:
    - >-
      venv/bin/python venv/bin/unaddressed-tempest run --config-file "$TEMPEST_CONF"
      --html report.html --junit report.xml
  artifacts:
    when: always
    paths: [report.html]
    reports: {junit: report.xml}
