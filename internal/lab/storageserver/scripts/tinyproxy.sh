# A proxy on port 3128, for the user node and the secret. It finds the hosts in /data/hosts at its own address, and knows no others.
secret=$(head -c 12 /dev/urandom | base32 | tr -d =)
echo "$ADDRESS $(cat hosts)" >>/etc/hosts
printf '%s\n' "Listen $ADDRESS" "Port 3128" "BasicAuth node $secret" "LogLevel Connect" "Timeout 600" >tinyproxy.conf
serve tinyproxy -d -c tinyproxy.conf
retry bash -c ": <>/dev/tcp/$ADDRESS/3128"
ready "$secret"
