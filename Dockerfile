FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/unitscale
RUN /opt/unitscale/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/unitscale /opt/unitscale
ENV PATH=/opt/unitscale/bin:$PATH PYTHONDONTWRITEBYTECODE=1 UNITSCALE_HTTP_ADDRESS=:9640
USER 65532:65532
EXPOSE 9640
ENTRYPOINT ["unitscale"]
CMD ["run"]
