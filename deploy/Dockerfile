# Scripts run under bash, which this image has. With another base image, such as Alpine, install it.
FROM python:3.11-slim
COPY . /source
RUN python -m venv /opt/orchmon \
    && /opt/orchmon/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --system --create-home --home-dir /var/lib/orchmon orchmon
ENV PATH=/opt/orchmon/bin:$PATH ORCHMON_HOME=/var/lib/orchmon
USER orchmon
WORKDIR /var/lib/orchmon
ENTRYPOINT ["orchmon"]
