# Traefik's install configuration, for the site in traefik-routes.yaml.
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080

providers:
  file:
    filename: /etc/traefik/traefik-routes.yaml

# For RateLimit headers, uncomment this, and copy the folder traefik-plugin to
# plugins-local/src/rollcapheaders in Traefik's working directory.
#experimental:
#  localPlugins:
#    rollcapheaders: {moduleName: rollcapheaders}
