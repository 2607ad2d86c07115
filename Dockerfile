FROM python:3.11-slim AS build
RUN python -m venv /opt/tide
COPY requirements/base.txt /source/requirements/
RUN /opt/tide/bin/pip install --no-cache-dir -r /source/requirements/base.txt
COPY . /source
RUN /opt/tide/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
RUN useradd --uid 1000 --create-home tide && install -d -o tide -g tide -m 700 /data
COPY --from=build /opt/tide /opt/tide
ENV PATH=/opt/tide/bin:$PATH TIDE_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["tide"]
CMD ["serve", "--host", "0.0.0.0"]
