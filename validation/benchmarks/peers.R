# The peers. Each function takes the input's folder and returns the job to time, which returns numbers.
# Packages: BiasedUrn, car, data.table, e1071, glmnet, jsonlite, limma, maxstat, mgcv, pROC, quadprog and sandwich.
arguments <- commandArgs(trailingOnly = TRUE)
data.table::setDTthreads(0)
share <- 1
budget <- 5

# A loop that would take minutes stops early, and its time is scaled by the share that it did.
each <- function(items, job) {
  start <- Sys.time()
  done <- list()
  for (item in items) {
    done[[length(done) + 1]] <- job(item)
    if (difftime(Sys.time(), start, units = "secs") > budget) break
  }
  share <<- length(done) / length(items)
  unlist(done, use.names = FALSE)
}

spline <- function(x) {
  knots <- quantile(x, c(0.05, 0.35, 0.65, 0.95))
  splines::ns(x, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
}

per_clock <- function(job, skip = 0) function(folder) {
  d <- as.data.frame(data.table::fread(file.path(folder, "table.csv"), stringsAsFactors = TRUE))
  clocks <- grep("^clock", names(d), value = TRUE)
  others <- d[c(setdiff(names(d), clocks), "clock0")]
  function() each(clocks[(1 + skip):length(clocks)], function(clock) {
    others$y <- d[[clock]]
    job(if (anyNA(others$y)) others[!is.na(others$y), ] else others)
  })
}

first_rows <- function(d, residuals) {
  rows <- as.integer(attr(d, "row.names")[1:50])
  replace(numeric(50), rows[rows <= 50], residuals[1:50][rows <= 50])
}

for (file in list.files("benchmarks/peers", full.names = TRUE)) source(file)

job <- get(arguments[1])(arguments[2])
times <- c()
while (!length(times) || (sum(times[-1]) < 0.7 && min(times) < 3 && length(times) < 30)) {
  start <- Sys.time()
  answer <- job()
  times <- c(times, as.numeric(difftime(Sys.time(), start, units = "secs")) / share)
}
cat(jsonlite::toJSON(list(seconds = min(times), share = share, answer = as.numeric(answer)), auto_unbox = TRUE, digits = NA), "\n")
