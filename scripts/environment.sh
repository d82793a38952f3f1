# Sourced by spark-submit.sh and test.sh, with $root set to the checkout.
# Makes $root/.venv contain the pinned packages, then adds it to PATH.
# Another version of Spark, named by GARF_SPARK, gets an environment of its own.

venv="$root/.venv${GARF_SPARK:+-$GARF_SPARK}"
requirements="$root/requirements.txt"
spark_version="${GARF_SPARK:-$(sed -n 's/^pyspark==//p' "$requirements")}"
export PYTHONPATH="$root${PYTHONPATH:+:$PYTHONPATH}"

exit_with_error() {
  echo "garf: $*" >&2
  exit 2
}

[[ $spark_version =~ ^4\.[0-9]+\.[0-9]+$ ]] || exit_with_error "GARF_SPARK must be a version of Spark 4, such as 4.1.4."

find_python() {
  local name
  for name in ${GARF_PYTHON:+"$GARF_PYTHON"} "python$(<"$root/.python-version")" python3 python3.{14..11} python; do
    "$name" -c 'import sys; assert (3, 11) <= sys.version_info < (3, 16); print(sys.executable)' 2>/dev/null && return
  done
  exit_with_error "Python 3.11 to 3.15 was not found. Install it (Debian, Ubuntu: apt install python3 python3-venv;" \
    "macOS: brew install python@3.15), or point GARF_PYTHON at it."
}

find_java() {
  cd "$root" && "$1" -m garf_spark.launch.java "$spark_version"
}

# uv links every environment to one copy of torch in its cache. A missing uv is installed in $root/.tools.
find_uv() {
  local local_uv="$root/.tools/bin/uv"
  if uv --version >/dev/null 2>&1; then
    echo uv
    return
  fi
  "$local_uv" --version >/dev/null 2>&1 ||
    { "$1" -m venv --clear "$root/.tools" && "$root/.tools/bin/python" -m pip install --quiet uv; } >/dev/null 2>&1 ||
    { rm -rf "$root/.tools" && "$1" -m pip install --quiet --target "$root/.tools" uv; } >&2 ||
    exit_with_error "uv could not be installed. Install uv, or Python's venv module (Debian, Ubuntu: apt install python3-venv)."
  echo "$local_uv"
}

# The environment is rebuilt when this output changes. Its scripts contain absolute paths, so $root is included.
print_environment_key() {
  echo "$root"
  cat "$requirements" "$root/pyproject.toml"
}

is_environment_ready() {
  [ -x "$venv/bin/python" ] && [ -f "$venv/garf-ready" ] && [ "$(print_environment_key)" = "$(cat "$venv/garf-ready")" ]
}

has_checkout_moved() {
  [ -f "$venv/garf-ready" ] && [ "$(head -n 1 "$venv/garf-ready")" != "$root" ]
}

# Loading classes from Spark's jars is most of the JVM's work on a small table. See CLASS_ARCHIVE_PATH.
# The archive is optional, and fits only the environment's own Spark with its default configuration.
create_class_archive() (
  rm -f "$venv/garf-classes.jsa"
  unset SPARK_HOME SPARK_CONF_DIR SPARK_REMOTE SPARK_DIST_CLASSPATH HADOOP_CONF_DIR YARN_CONF_DIR
  directory="$(mktemp -d "$venv/archive.XXXXXX")"
  JAVA_HOME="$(find_java "$venv/bin/python")" PYSPARK_PYTHON="$venv/bin/python" \
    SPARK_SUBMIT_OPTS="-XX:ArchiveClassesAtExit=${directory#"$root/"}/classes.jsa" \
    "$venv/bin/python" scripts/submit.py --master 'local[1]' --input examples/stores.csv --output "$directory/output" &&
    mv "$directory/classes.jsa" "$venv/garf-classes.jsa"
  rm -rf "$directory"
)

create_environment() {
  local python uv
  python="$(find_python)"
  find_java "$python" >/dev/null
  echo "Setting up $venv. The first time, this downloads Spark and torch (several GB) ..." >&2
  uv="$(find_uv "$python")"
  # An outdated environment keeps the packages that its user added.
  if [ ! -x "$venv/bin/python" ] || [ -e "$venv/garf-unfinished" ] || has_checkout_moved; then
    rm -rf "$venv"
    "$uv" venv --quiet --python "$python" "$venv"
    touch "$venv/garf-unfinished"
  fi
  rm -f "$venv/garf-ready"
  sed "s/^pyspark==.*/pyspark==$spark_version/" "$requirements" | "$uv" pip install --quiet --python "$venv/bin/python" --requirement - &&
    "$uv" pip install --quiet --python "$venv/bin/python" --no-deps --no-build-isolation --editable "$root" ||
    exit_with_error "The packages could not be installed. Fix the cause above, then run this again."
  create_class_archive >/dev/null 2>&1 || true
  print_environment_key >"$venv/garf-ready"
  rm -f "$venv/garf-unfinished"
}

if ! is_environment_ready; then
  (
    cd "$root"
    # A concurrent script blocks here until the first has created the environment.
    if command -v flock >/dev/null; then flock 9 || true; fi
    is_environment_ready || create_environment
  ) 9<"$requirements"
fi
java_home="$(find_java "$venv/bin/python")"
if [ -n "$java_home" ]; then export JAVA_HOME="$java_home"; fi
export PATH="$venv/bin:$PATH"
