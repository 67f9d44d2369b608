areas <- function(folder) {
  d <- data.table::fread(file.path(folder, "table.csv"))
  function() {
    curves <- lapply(grep("^clock", names(d), value = TRUE), function(clock) pROC::roc(d$event, d[[clock]], direction = "<", quiet = TRUE))
    combn(curves, 2, function(pair) pROC::roc.test(pair[[1]], pair[[2]])$p.value)
    sapply(curves, function(curve) pROC::ci.auc(curve)[1])
  }
}

with_clock <- function(job) function(folder) {
  betas <- read_matrix(file.path(folder, "betas.csv"))
  weights <- read_matrix(file.path(folder, "clock.csv"))[, 1]
  samples <- read.csv(file.path(folder, "samples.csv"))
  function() job(betas, weights, samples)
}
linear_clock <- with_clock(function(betas, weights, samples) weights %*% betas[names(weights), ])
site_shifts <- with_clock(function(betas, weights, samples) {
  ages <- spline(samples$age)
  each(names(weights), function(site) sqrt(sandwich::vcovHC(lm(weights[site] * betas[site, ] ~ samples$ill + ages), "HC2")[2, 2]))
})

# A command also pays for starting R and loading its packages.
as_command <- function(packages, job) function(folder) function() {
  system(sprintf("Rscript -e '%s'", paste0("loadNamespace(\"", c("data.table", packages), "\")", collapse = "; ")), ignore.stdout = TRUE, ignore.stderr = TRUE)
  job(folder)
}
audit_command <- as_command("sandwich", function(folder) {
  budget <<- Inf
  bias(folder)()
  comparison(folder)()
  accuracy(folder)()[1]
})
inspect_command <- as_command(NULL, function(folder) length(list(summary(data.table::fread(file.path(folder, "table.csv"))))))
predict_command <- as_command(NULL, function(folder) linear_clock(folder)())
regions_command <- as_command(NULL, function(folder) regions(folder)())
deconvolve_command <- as_command("MASS", function(folder) robust_fractions(folder)())
train_command <- as_command("glmnet", function(folder) {
  with_clock(function(betas, weights, samples) glmnet::cv.glmnet(t(betas), samples$age, alpha = 0.5, nfolds = 5))(folder)()
  gaussian_net(folder)()
})
explain_command <- as_command(c("limma", "sandwich"), function(folder) {
  site_shifts(folder)()
  with_clock(function(betas, weights, samples) limma::eBayes(limma::lmFit(betas, cbind(1, samples$age)))$df.prior)(folder)()
})
