# Steps for a GitHub Actions job, on a runner that can reach the cloud's floating IPs. Never run.
# The secret TEMPEST_CONF holds the cloud's tempest.conf, and the variable PLUGIN_URL is this
# repository's Git URL. Installing runs other people's code, so that step does not get the secret.
- uses: actions/setup-python@v5
  with: {python-version: "3.12"}
- env:
    PLUGIN_URL: ${{ vars.PLUGIN_URL }}
  run: pip install "git+$PLUGIN_URL"
- env:
    TEMPEST_CONF: ${{ secrets.TEMPEST_CONF }}
  run: |
    printenv TEMPEST_CONF >"$RUNNER_TEMP/tempest.conf"
    unaddressed-tempest run --config-file "$RUNNER_TEMP/tempest.conf" --html report.html
- uses: actions/upload-artifact@v4
  if: always()
  with: {name: report, path: report.html}
