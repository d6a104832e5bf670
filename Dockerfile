# Runs `pixveil serve`. See docs/site.md.
FROM python:3.13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++ make
COPY . /src
RUN python -m venv /opt/pixveil && /opt/pixveil/bin/pip install --no-cache-dir /src

FROM python:3.13-slim
COPY --from=build /opt/pixveil /opt/pixveil
RUN useradd --uid 10001 --no-create-home pixveil \
    && install -d -o pixveil -m 750 /var/lib/pixveil /var/cache/pixveil
ENV PATH=/opt/pixveil/bin:$PATH PIXVEIL_CACHE=/var/cache/pixveil XDG_STATE_HOME=/var/cache/pixveil/state
USER pixveil
VOLUME /var/lib/pixveil /var/cache/pixveil
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9873/health')"]
ENTRYPOINT ["pixveil"]
CMD ["serve", "/etc/pixveil/site.toml"]
