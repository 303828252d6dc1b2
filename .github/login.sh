#!/bin/sh
# Writes the login for $REGISTRY into $DOCKER_CONFIG. No password goes on a command line.
set -eu
host=${REGISTRY%%/*}
case $host in
docker.io | index.docker.io)
	# Docker's files keep Docker Hub's login under this name alone.
	host=https://index.docker.io/v1/
	;;
*.dkr.ecr.*.amazonaws.com | *.dkr.ecr.*.amazonaws.com.cn)
	# ECR's passwords last twelve hours, so no secret can hold one.
	region=${host#*.dkr.ecr.}
	REGISTRY_USER=AWS REGISTRY_PASSWORD=$(aws ecr get-login-password --region "${region%%.*}")
	;;
esac
export REGISTRY_USER REGISTRY_PASSWORD
mkdir -p "$DOCKER_CONFIG"
umask 077
jq -n --arg host "$host" '{auths: {($host): {auth: "\(env.REGISTRY_USER):\(env.REGISTRY_PASSWORD)" | @base64}}}' >"$DOCKER_CONFIG/config.json"
